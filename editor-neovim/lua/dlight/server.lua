-- The connections to `dlight lsp`, one for each workspace.

local dlight = require("dlight")

local M = {}

---@class dlight.Server
---@field root string
---@field client vim.lsp.Client
---@field status? dlight.Status
---@field instruments? string[] The user's choice for the next recordings
---@field counters? string[] Likewise
---@field waiting? fun()[] Requests made before the server was ready
local Server = {}
Server.__index = Server

local MOST_RESTARTS = 3

---@type table<string, dlight.Server>
local servers = {}
---@type table<string, integer>
local crashes = {}

---@return table<string, dlight.Server>
function M.all()
  return servers
end

---The running server for a buffer. That of the current folder also serves sources outside its root.
---@param buffer integer
---@return dlight.Server?
function M.find(buffer)
  local root = dlight.root(buffer)
  if servers[root] then
    return servers[root]
  end
  for _, server in pairs(servers) do
    if vim.fs.relpath(server.root, vim.fn.getcwd()) then
      return server
    end
  end
end

---Neovim 0.12 reads JSON's null as `vim.NIL`, which counts as true; 0.11 leaves the key out.
---@param value any
---@return any
local function without_nulls(value)
  if type(value) == "table" then
    return vim.tbl_map(without_nulls, value)
  end
  if value ~= vim.NIL then
    return value
  end
end

local function redraw()
  require("dlight.costs").draw_soon()
  vim.cmd.redrawstatus({ bang = true })
end

---@param server dlight.Server
---@param has_crashed boolean
local function forget(server, has_crashed)
  if servers[server.root] ~= server then
    return
  end
  servers[server.root] = nil
  redraw()
  if has_crashed then
    crashes[server.root] = (crashes[server.root] or 0) + 1
    if not M.start_quietly(server.root) then
      dlight.report("the server keeps stopping; its log is " .. vim.lsp.log.get_filename())
    end
  end
end

---@param server dlight.Server
---@return table<string, lsp.Handler>
local function handlers(server)
  return {
    ["dlight/status"] = function(_, status)
      server.status = without_nulls(status)
      vim.cmd.redrawstatus({ bang = true })
      vim.api.nvim_exec_autocmds("User", { pattern = "DlightStatus", data = server.status, modeline = false })
    end,
    ["dlight/changed"] = redraw,
    ["dlight/runInTerminal"] = function(_, request)
      return { processId = require("dlight.terminal").run(request, server.root) }
    end,
    ["window/showMessage"] = function(_, shown)
      local levels = { vim.log.levels.ERROR, vim.log.levels.WARN }
      vim.notify(shown.message, levels[shown.type] or vim.log.levels.INFO)
    end,
  }
end

---The server of a workspace, started if need be; nothing, after an error message, if it cannot be.
---@param root string
---@return dlight.Server?
function M.start(root)
  if servers[root] then
    return servers[root]
  end
  local program = require("dlight.program").find()
  if not program then
    dlight.report(
      ("cannot find the program %s; see :help dlight-install"):format(dlight.options.path or "dlight")
    )
    return nil
  end
  local server = setmetatable({ root = root, waiting = {} }, Server)
  local id = vim.lsp.start({
    name = "dlight",
    cmd = { program, "lsp" },
    cmd_cwd = root,
    root_dir = root,
    capabilities = {
      experimental = { dlightClient = true, dlightTerminal = true },
      workspace = { inlayHint = { refreshSupport = false }, codeLens = { refreshSupport = false } },
    },
    init_options = { version = dlight.VERSION },
    handlers = handlers(server),
    commands = {
      ["dlight.trace"] = function(command)
        require("dlight.recording").start(server, "trace", command.arguments[1] --[[@as table]])
      end,
    },
    on_init = function(client)
      -- Neovim's own drawing loses hints beside a second server and keeps stale ones; costs.lua draws instead.
      client.server_capabilities.inlayHintProvider = nil
      client.server_capabilities.codeLensProvider = nil
      local waiting = server.waiting or {}
      server.waiting = nil
      for _, send in ipairs(waiting) do
        send()
      end
      redraw()
    end,
    on_exit = vim.schedule_wrap(function(code, signal)
      forget(server, code ~= 0 or signal ~= 0)
    end),
  }, { attach = false })
  if id then
    server.client = assert(vim.lsp.get_client_by_id(id))
    servers[root] = server
  end
  return servers[root]
end

---Starts a server that nobody asked for, and so says nothing when it cannot.
---@param root string
---@return dlight.Server?
function M.start_quietly(root)
  return servers[root]
    or (crashes[root] or 0) <= MOST_RESTARTS and require("dlight.program").find() and M.start(root)
    or nil
end

---@param run fun()
function Server:when_ready(run)
  if self.waiting then
    table.insert(self.waiting, run)
  else
    run()
  end
end

---Attaching takes over `K` and runs the user's LspAttach hooks, so it is done only where it gives something.
---@param buffer integer
---@return boolean is_new
function Server:attach(buffer)
  return not vim.lsp.buf_is_attached(buffer, self.client.id)
    and vim.lsp.buf_attach_client(buffer, self.client.id)
end

---@param method string
---@param params? table
---@param on_answer? fun(answer: any) Not called after an error, which is shown instead
function Server:request(method, params, on_answer)
  self:when_ready(function()
    ---@diagnostic disable-next-line: param-type-mismatch
    self.client:request(method, params or vim.empty_dict(), function(failure, answer)
      if failure then
        dlight.report(failure.message)
      elseif on_answer then
        on_answer(without_nulls(answer))
      end
    end)
  end)
end

---For completion, which cannot be resumed later. Gives up after a second.
---@param method string
---@return any?
function Server:request_now(method)
  local result
  self:request(method, nil, function(answer)
    result = answer
  end)
  vim.wait(1000, function()
    return result ~= nil
  end, 5)
  return result
end

---@param name string A command of the server, without `dlight.`
---@param argument? table
---@param on_answer? fun(answer: any)
function Server:execute(name, argument, on_answer)
  local arguments = { argument and next(argument) and argument or vim.empty_dict() }
  self:request("workspace/executeCommand", { command = "dlight." .. name, arguments = arguments }, on_answer)
end

function Server:restart()
  forget(self, false)
  self.client:stop()
  crashes[self.root] = nil
  M.start(self.root)
end

return M
