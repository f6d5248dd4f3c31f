-- Finds the dlight program, or builds it from the clone that holds this plugin.

local dlight = require("dlight")

local M = {}

local clone = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h:h:h:h")
local prefix = clone .. "/target/neovim"
local is_building = false

---The option; else what `:Dlight build` made, dlight on PATH, or a release build in the clone.
---@return string?
function M.find()
  local path = dlight.options.path
  local candidates = path and { vim.fs.normalize(path) }
    or { prefix .. "/bin/dlight", "dlight", clone .. "/target/release/dlight" }
  for _, candidate in ipairs(candidates) do
    if vim.fn.executable(candidate) == 1 then
      return vim.fn.fnamemodify(vim.fn.exepath(candidate), ":p")
    end
  end
end

---Calls back once there is a program, which the user may first have to agree to build.
---@param on_found fun()
function M.ensure(on_found)
  if M.find() then
    on_found()
  elseif dlight.options.path then
    dlight.report(("there is no program at %s; correct the option path"):format(dlight.options.path))
  else
    local choices =
      { { label = "Build it now with Cargo, in a few minutes", builds = true }, { label = "Not now" } }
    require("dlight.choice").ask("The dlight program is not installed", choices, function(chosen)
      if chosen.builds then
        M.build(on_found)
      end
    end)
  end
end

---Shows Cargo's output in the terminal window.
---@param on_built fun() Not called after a failure, which is reported
function M.build(on_built)
  if is_building then
    dlight.report("the program is still being built")
    return
  end
  for _, tool in ipairs({ "cargo", "npm" }) do
    if vim.fn.executable(tool) == 0 then
      dlight.report(
        ("building the program needs %s, which is not on PATH; see :help dlight-install"):format(tool)
      )
      return
    end
  end
  local command = { "cargo", "install", "--locked", "--path", "server/dlight", "--root", prefix }
  require("dlight.terminal").run(
    { command = command, cwd = clone, env = {} },
    dlight.root(0),
    function(status)
      is_building = false
      if status == 0 then
        on_built()
      else
        dlight.report("the program did not build; the terminal window has Cargo's output")
      end
    end
  )
  is_building = true
end

return M
