-- The entry point. Every other module is loaded only when there is something to show or to do.

local M = {}

M.VERSION = "0.1.0"
---Those in which the server finds a main, tests and benchmarks.
M.FILETYPES = { "c", "cpp", "go", "java", "python", "rust" }

---@class dlight.Options
---@field path? string The dlight program
---@field heat? boolean Tint costly lines
---@field lenses? boolean Show costs above each costly function, and Record above each main and test
---@field dap? boolean Offer configurations to nvim-dap
---@field terminal? string The command that opens the window in which the target runs

---@type dlight.Options
M.options = vim.tbl_extend(
  "keep",
  vim.g.dlight or {},
  { heat = true, lenses = true, dap = true, terminal = "botright 12split" }
)

local plug_maps = {
  "record",
  "target",
  "nearest",
  "watch",
  "trace",
  "attach",
  "instruments",
  "counters",
  "stop",
  "pause",
  "resume",
  "snapshot",
  "view",
  "clear",
  "hot",
  "next",
  "previous",
  "callers",
  "hover",
  "metric",
  "toggle",
  "experiments",
  "baseline",
}

local function start_if_needed()
  local root = M.root(0)
  local is_source = M.options.lenses and vim.list_contains(M.FILETYPES, vim.bo.filetype)
  local is_inside = M.is_file(0) and vim.fs.relpath(root, vim.api.nvim_buf_get_name(0))
  if is_inside and (is_source or M.is_own_file(0)) or vim.uv.fs_stat(vim.fs.joinpath(root, ".dlight")) then
    require("dlight.server").start_quietly(root)
  end
end

---Never makes a plugin manager load nvim-dap early.
local function register_adapter()
  if vim.api.nvim_get_runtime_file("lua/dap.lua", false)[1] then
    require("dlight.dap").register()
  end
end

---Sets options. Calling it is needed only where `plugin/` is not sourced, and may be repeated.
---@param options? dlight.Options
function M.setup(options)
  vim.g.loaded_dlight = true
  if vim.fn.has("nvim-0.11") == 0 then
    vim.notify_once("dlight needs Neovim 0.11 or later", vim.log.levels.ERROR)
    return
  end
  M.options = vim.tbl_extend("force", M.options, options or {})

  vim.api.nvim_create_user_command("Dlight", function(call)
    require("dlight.commands").run(call.fargs)
  end, {
    nargs = "*",
    bar = true,
    desc = "Record a program, and show what its lines cost",
    complete = function(lead, line, column)
      return require("dlight.commands").complete(lead, line:sub(1, column))
    end,
  })
  for _, name in ipairs(plug_maps) do
    vim.keymap.set("n", ("<Plug>(dlight-%s)"):format(name), ("<Cmd>Dlight %s<CR>"):format(name))
  end

  local group = vim.api.nvim_create_augroup("dlight", {})
  vim.api.nvim_create_autocmd(
    { "VimEnter", "BufEnter", "FocusGained" },
    { group = group, callback = start_if_needed }
  )
  vim.api.nvim_create_autocmd("VimEnter", { group = group, callback = register_adapter })
  vim.api.nvim_create_autocmd(
    "SourcePost",
    { group = group, pattern = "*/plugin/dap.lua", callback = register_adapter }
  )
  if vim.v.vim_did_enter == 1 then
    start_if_needed()
    register_adapter()
  end
  if package.loaded["dlight.costs"] then
    require("dlight.costs").draw_soon()
  end
end

---For a status line: `● recording 0:12` while recording, else the metric, its total and any selection.
---@return string
function M.statusline()
  local server = package.loaded["dlight.server"] and require("dlight.server").find(0)
  local status = server and server.status
  if not status then
    return ""
  end
  if status.state == "building" then
    return "● building " .. (status.program or "")
  elseif status.state ~= "idle" then
    local seconds = math.floor(status.elapsed)
    return ("● %s %d:%02d"):format(status.state, math.floor(seconds / 60), seconds % 60)
  end
  local parts = {}
  for _, metric in ipairs(status.showing and status.metrics or {}) do
    if metric.name == status.metric then
      local change = status.baseline and status.baseline.compared and " " .. status.baseline.summary
      parts = { metric.name .. " " .. metric.total .. (change or ""), status.scope }
    end
  end
  parts[#parts + 1] = status.watching and "watching " .. status.watching
  return table.concat(parts, " · ")
end

---@param message string
function M.report(message)
  vim.notify("dlight: " .. message, vim.log.levels.ERROR)
end

---@param buffer integer
---@return boolean
function M.is_file(buffer)
  return vim.bo[buffer].buftype == "" and vim.startswith(vim.api.nvim_buf_get_name(buffer), "/")
end

---Whether it is dlight.toml or a dlet, which the server checks as they are typed.
---@param buffer integer
---@return boolean
function M.is_own_file(buffer)
  local name = vim.api.nvim_buf_get_name(buffer)
  return (name:find("/dlight%.toml$") or name:find("/dlets/[^/]+%.toml$")) ~= nil
end

---The root of the buffer's workspace, else that of the current folder, by the server's rule.
---@param buffer integer
---@return string
function M.root(buffer)
  ---@param path string
  ---@return string?
  local function root_above(path)
    local marker = vim.fs.find({ "dlight.toml", ".dlight", ".git" }, { path = path, upward = true })[1]
    return marker and vim.fs.dirname(marker)
  end
  local own = M.is_file(buffer) and root_above(vim.fs.dirname(vim.api.nvim_buf_get_name(buffer)))
  return own or vim.b[buffer].dlight_root or root_above(vim.fn.getcwd()) or vim.fn.getcwd()
end

return M
