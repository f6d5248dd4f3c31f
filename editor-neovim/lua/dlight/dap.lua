-- Registers `dlight dap` with nvim-dap, and offers configurations for it.

local dlight = require("dlight")

local M = {}

---@param callback fun(adapter: table)
local function adapter(callback)
  local root = dlight.root(0)
  local program = require("dlight.program")
  program.ensure(function()
    -- Hints, and the figures of a stopped line, come through the language server.
    require("dlight.server").start(root)
    callback({ type = "executable", command = program.find(), args = { "dap" }, options = { cwd = root } })
  end)
end

---One of the user's own configurations with dlight in front, if its adapter is gdb or lldb-dap.
---@param dap table
---@param configuration table
---@return table?
local function profiled(dap, configuration)
  local own = dap.adapters[configuration.type]
  local name = type(own) == "table" and own.type == "executable" and vim.fs.basename(own.command)
  if name and configuration.request == "launch" and (name:find("gdb$") or name:find("^lldb%-dap")) then
    return vim.tbl_extend("force", configuration, {
      type = "dlight",
      name = "dlight: Profile " .. configuration.name,
      debugger = vim.list_extend({ own.command }, own.args or {}),
    })
  end
end

---@param dap table
---@param buffer integer
---@return table[]
local function configurations(dap, buffer)
  local filetype = vim.bo[buffer].filetype
  if not dlight.options.dap or not vim.list_contains(dlight.FILETYPES, filetype) then
    return {}
  end
  local offered = {
    { type = "dlight", request = "launch", name = "dlight: Record", console = "integratedTerminal" },
    {
      type = "dlight",
      request = "launch",
      name = "dlight: Step through the newest experiment",
      experiment = "",
    },
  }
  for _, configuration in ipairs(dap.configurations[filetype] or {}) do
    offered[#offered + 1] = profiled(dap, configuration)
  end
  return offered
end

---An adapter of that name that the user has defined stays.
function M.register()
  -- Other plugins have a module of this name too.
  local is_loaded, dap = pcall(require, "dap")
  if not is_loaded or not dap.adapters then
    return
  end
  dap.adapters.dlight = dap.adapters.dlight or adapter
  if dap.providers then
    dap.providers.configs.dlight = function(buffer)
      return configurations(dap, buffer)
    end
  end
end

return M
