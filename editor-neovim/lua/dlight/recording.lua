-- Starting a recording: asks what to run, or what to attach to.

local report = require("dlight.server").report

local M = {}

---@param server dlight.Server
---@param argument table That of the server's `dlight.record`
local function record(server, argument)
  argument.instruments, argument.counters = server.instruments, server.counters
  server:execute("record", argument, function(answer)
    if answer.needsTarget then
      M.choose_target(server)
    end
  end)
end

---@param server dlight.Server
---@param words string[] Nothing, a target's name, or `--` and a command
function M.record(server, words)
  if words[1] == "--" and words[2] then
    record(server, { program = words[2], args = vim.list_slice(words, 3) })
  elseif #words <= 1 and words[1] ~= "--" then
    record(server, { target = words[1] })
  else
    report("use :Dlight record [TARGET], or :Dlight record -- PROGRAM [ARGUMENT...]")
  end
end

---@param server dlight.Server
---@param start string
local function ask_for_command(server, start)
  vim.ui.input({ prompt = "Command to record: ", default = start, completion = "file" }, function(typed)
    if typed and vim.trim(typed) ~= "" then
      server:execute("saveTarget", { commandLine = typed }, function(saved)
        record(server, { target = saved.target })
      end)
    end
  end)
end

---@param server dlight.Server
function M.choose_target(server)
  ---@param targets dlight.Targets
  server:request("dlight/targets", nil, function(targets)
    local choices = {}
    for _, target in ipairs(targets.saved) do
      table.insert(
        choices,
        { label = ("%s: %s"):format(target.name, target.commandLine), target = target.name }
      )
    end
    for _, program in ipairs(targets.found) do
      table.insert(choices, { label = program.path, start = program.commandLine .. " " })
    end
    if #targets.saved == 0 and #choices <= 1 then
      ask_for_command(server, choices[1] and choices[1].start or "")
      return
    end
    table.insert(choices, { label = "Another command…", start = "" })
    require("dlight.choice").ask("What to record", choices, function(choice)
      if choice.target then
        record(server, { target = choice.target })
      else
        ask_for_command(server, choice.start)
      end
    end)
  end)
end

---@param server dlight.Server
---@param words string[] A pid; without one, asks
function M.attach(server, words)
  if words[1] then
    record(server, { pid = tonumber(words[1]) or words[1] })
    return
  end
  ---@param processes dlight.Process[]
  server:request("dlight/processes", nil, function(processes)
    local choices = vim.tbl_map(function(process)
      local label = ("%7d  %s"):format(process.pid, process.commandLine)
      return { label = vim.fn.strcharpart(label, 0, vim.o.columns - 8), pid = process.pid }
    end, processes)
    require("dlight.choice").ask("Attach to", choices, function(choice)
      record(server, { pid = choice.pid })
    end)
  end)
end

return M
