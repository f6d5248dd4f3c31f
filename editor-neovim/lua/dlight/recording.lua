-- Starting a recording: asks what to run, and with which instruments.

local report = require("dlight.server").report

local M = {}

---@param server dlight.Server
---@param argument table That of the server's `dlight.record`
local function record(server, argument)
  argument.instruments = server.instruments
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
---@param known dlight.Instrument[]
---@param names string[] None leaves the choice to each target
local function set_instruments(server, known, names)
  local known_names = require("dlight.choice").names(known)
  for _, name in ipairs(names) do
    if not vim.list_contains(known_names, name) then
      report(("there is no instrument %s; there are %s"):format(name, table.concat(known_names, ", ")))
      return
    end
  end
  server.instruments = #names > 0 and names or nil
  vim.notify(
    "dlight: the next recordings use "
      .. (#names > 0 and table.concat(names, ", ") or "each target's instruments")
  )
end

---`vim.ui.select` takes one choice, so it asks again after each instrument that is switched on or off.
---@param server dlight.Server
---@param known dlight.Instrument[]
---@param is_on table<string, boolean>
local function ask_for_instruments(server, known, is_on)
  local choices, names = { { label = "Done" } }, {}
  for _, instrument in ipairs(known) do
    local name = instrument.name
    local label = ("[%s] %-8s %s"):format(is_on[name] and "x" or " ", name, instrument.description)
    table.insert(choices, { label = label, name = name })
    names[#names + 1] = is_on[name] and name or nil
  end
  require("dlight.choice").ask("Instruments for the next recordings", choices, function(choice)
    if choice.name then
      is_on[choice.name] = not is_on[choice.name]
      ask_for_instruments(server, known, is_on)
    else
      set_instruments(server, known, names)
    end
  end)
end

---@param server dlight.Server
---@param names string[] Without any, asks
function M.choose_instruments(server, names)
  ---@param known dlight.Instrument[]
  server:request("dlight/instruments", nil, function(known)
    if #names > 0 then
      set_instruments(server, known, vim.split(table.concat(names, ","), ",+", { trimempty = true }))
      return
    end
    local is_on = {}
    for _, instrument in ipairs(known) do
      local chosen = server.instruments
      is_on[instrument.name] = chosen and vim.list_contains(chosen, instrument.name)
        or not chosen and instrument.default
    end
    ask_for_instruments(server, known, is_on)
  end)
end

return M
