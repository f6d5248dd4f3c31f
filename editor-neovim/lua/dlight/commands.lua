-- The subcommands of :Dlight, and their completion.

local choice = require("dlight.choice")
local dlight = require("dlight")
local instruments = require("dlight.instruments")
local navigation = require("dlight.navigation")
local navigator = require("dlight.navigator")
local program = require("dlight.program")
local recording = require("dlight.recording")
local servers = require("dlight.server")

local M = {}

---@class dlight.Subcommand
---@field run fun(server: dlight.Server, words: string[])
---@field complete? fun(server: dlight.Server, lead: string, words: string[]): string[]
---@field records? boolean It needs the buffer's own workspace, not just a server that shows the buffer

---@param name string
---@return dlight.Subcommand
local function forwarded(name)
  return {
    run = function(server)
      server:execute(name)
    end,
  }
end

---@param direction 1|-1
---@return dlight.Subcommand
local function step(direction)
  return {
    run = function(server)
      navigation.step(server, direction)
    end,
  }
end

---@param lead string
---@return string[]
local function complete_file(lead)
  return vim.tbl_map(function(path)
    return vim.fn.escape(path, ' \\|"')
  end, vim.fn.getcompletion(lead, "file"))
end

---@param server dlight.Server
---@return string[]
local function complete_target(server)
  return choice.names((server:request_now("dlight/targets") or {}).targets)
end

---@param server dlight.Server
---@param words string[]
local function switch_metric(server, words)
  if words[1] then
    server:execute("metric", { name = words[1] })
    return
  end
  ---@param status dlight.Status
  server:request("dlight/status", nil, function(status)
    if #status.metrics == 0 then
      dlight.report("there are no metrics yet; use :Dlight record first")
      return
    end
    local choices = vim.tbl_map(function(metric)
      return {
        label = ("%-12s %8s  %s"):format(metric.name, metric.total, metric.description),
        name = metric.name,
      }
    end, status.metrics)
    choice.ask("Metric that lines show", choices, function(chosen)
      server:execute("metric", { name = chosen.name })
    end)
  end)
end

---@param server dlight.Server
---@param words string[]
local function open_experiment(server, words)
  ---@param path? string
  local function open(path)
    if path then
      server:execute("open", { path = vim.fn.fnamemodify(path, ":p") })
    end
  end
  if words[1] then
    open(table.concat(words, " "))
    return
  end
  local folder = vim.fn.fnamemodify(server.root .. "/.dlight/", ":.")
  vim.ui.input({ prompt = "Experiment: ", default = folder, completion = "file" }, open)
end

---@type table<string, dlight.Subcommand>
local subcommands = {
  record = {
    run = recording.record,
    records = true,
    complete = function(server, lead, words)
      if words[1] == "--" then
        return complete_file(lead)
      end
      return complete_target(server)
    end,
  },
  target = { run = recording.choose_target, records = true },
  nearest = { run = recording.record_nearest, records = true },
  watch = { run = recording.watch, records = true, complete = complete_target },
  trace = { run = recording.trace, records = true },
  ["new-instrument"] = { run = instruments.create, records = true },
  attach = { run = recording.attach, records = true },
  counters = {
    run = instruments.choose_counters,
    records = true,
    complete = function(server)
      return server:request_now("dlight/counters") or {}
    end,
  },
  instruments = {
    run = instruments.choose,
    records = true,
    complete = function(server)
      return choice.names(server:request_now("dlight/instruments"))
    end,
  },
  stop = forwarded("stop"),
  pause = forwarded("pause"),
  resume = forwarded("resume"),
  snapshot = forwarded("snapshot"),
  toggle = forwarded("toggle"),
  view = { run = require("dlight.page").open },
  clear = forwarded("clearScope"),
  hot = { run = navigation.list_hot_lines },
  next = step(1),
  previous = step(-1),
  callers = { run = navigation.choose_caller },
  hover = { run = require("dlight.hover").show },
  metric = {
    run = switch_metric,
    complete = function(server)
      return choice.names(server.status and server.status.metrics)
    end,
  },
  open = {
    run = open_experiment,
    complete = function(_, lead)
      return complete_file(lead)
    end,
  },
  experiments = { run = navigator.choose },
  baseline = {
    run = navigator.set_baseline,
    complete = function(_, lead)
      return vim.list_extend({ "previous", "none" }, complete_file(lead))
    end,
  },
  restart = {
    run = function(server)
      server:restart()
    end,
  },
}

local names = vim.list_extend({ "build" }, vim.tbl_keys(subcommands))
table.sort(names)

---@param subcommand dlight.Subcommand
---@return dlight.Server?
local function server_for(subcommand)
  return not subcommand.records and servers.find(0) or servers.start(dlight.root(0))
end

local function restart_all()
  for _, server in ipairs(vim.tbl_values(servers.all())) do
    server:restart()
  end
  vim.notify("dlight: built; the plugin runs " .. (program.find() or dlight.options.path))
end

---@param words string[]
function M.run(words)
  if words[1] == "build" then
    program.build(restart_all)
    return
  end
  local subcommand = subcommands[words[1]]
  if not subcommand then
    dlight.report("use :Dlight with one of " .. table.concat(names, ", "))
    return
  end
  program.ensure(function()
    local server = server_for(subcommand)
    if server then
      subcommand.run(server, vim.list_slice(words, 2))
    end
  end)
end

---@param lead string The word being completed
---@param line string The command line, up to the cursor
---@return string[]
function M.complete(lead, line)
  local words = vim.split(line:sub(1, #line - #lead):match("Dl%a*%s+(.*)") or "", "%s+", { trimempty = true })
  local candidates = names
  if words[1] then
    local subcommand = subcommands[words[1]] or {}
    local server = subcommand.complete and program.find() and server_for(subcommand)
    candidates = server and subcommand.complete(server, lead, vim.list_slice(words, 2)) or {}
  end
  return vim.tbl_filter(function(candidate)
    return vim.startswith(candidate, lead)
  end, candidates)
end

return M
