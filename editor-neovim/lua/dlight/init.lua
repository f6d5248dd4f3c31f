-- The entry point. Every other module is loaded only when there is something to show or to do.

local M = {}

---@class dlight.Options
---@field path? string The dlight program
---@field heat? boolean Tint costly lines
---@field lenses? boolean Show a line of costs above each costly function
---@field terminal? string The command that opens the window in which the target runs

---@type dlight.Options
M.options =
  vim.tbl_extend("keep", vim.g.dlight or {}, { heat = true, lenses = true, terminal = "botright 12split" })

local plug_maps = {
  "record",
  "target",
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

  local function start_if_recorded()
    local root = M.root(0)
    if vim.uv.fs_stat(vim.fs.joinpath(root, ".dlight")) then
      require("dlight.server").start_quietly(root)
    end
  end
  vim.api.nvim_create_autocmd({ "VimEnter", "BufEnter", "FocusGained" }, {
    group = vim.api.nvim_create_augroup("dlight", {}),
    callback = start_if_recorded,
  })
  if vim.v.vim_did_enter == 1 then
    start_if_recorded()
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
  if status.state ~= "idle" then
    local seconds = math.floor(status.elapsed)
    return ("● %s %d:%02d"):format(status.state, math.floor(seconds / 60), seconds % 60)
  end
  for _, metric in ipairs(status.showing and status.metrics or {}) do
    if metric.name == status.metric then
      local change = status.baseline and status.baseline.compared and " " .. status.baseline.summary
      return metric.name
        .. " "
        .. metric.total
        .. (change or "")
        .. (status.scope and " · " .. status.scope or "")
    end
  end
  return ""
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
  local name = vim.api.nvim_buf_get_name(buffer)
  local own = vim.bo[buffer].buftype == "" and vim.startswith(name, "/") and root_above(vim.fs.dirname(name))
  return own or vim.b[buffer].dlight_root or root_above(vim.fn.getcwd()) or vim.fn.getcwd()
end

return M
