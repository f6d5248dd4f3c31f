-- Starting a recording: of a target, the test at the cursor, a process, one function's calls, or after each rebuild.

local choice = require("dlight.choice")
local report = require("dlight").report

local M = {}

---@return string?
local function current_file()
  return require("dlight").is_file(0) and vim.uri_from_bufnr(0) or nil
end

---@param server dlight.Server
---@param on_chosen fun(subject: table)
local function ask_for_command(server, on_chosen)
  vim.ui.input({ prompt = "Command to record: ", completion = "file" }, function(typed)
    if typed and vim.trim(typed) ~= "" then
      server:execute("saveTarget", { commandLine = typed }, on_chosen)
    end
  end)
end

---@param server dlight.Server
---@param on_chosen fun(subject: table) Gets what names the target in a command's argument
local function ask_for_target(server, on_chosen)
  local uri = current_file()
  ---@param found dlight.Targets
  server:request("dlight/targets", uri and { uri = uri }, function(found)
    if #found.targets == 0 then
      ask_for_command(server, on_chosen)
      return
    end
    local choices = vim.tbl_map(function(target)
      local detail = target.detail ~= target.name and target.detail or ""
      local label = vim.trim(("%-24s %-12s %s"):format(target.name, target.kind, detail))
      return { label = label, subject = target.record }
    end, found.targets)
    table.insert(choices, { label = "Type a command…" })
    choice.ask("What to record", choices, function(chosen)
      if chosen.subject then
        on_chosen(chosen.subject)
      else
        ask_for_command(server, on_chosen)
      end
    end)
  end)
end

---Sends a command that builds and records, and once more with a target if the server needs one.
---@param server dlight.Server
---@param command "record"|"trace"|"watch"
---@param argument table
---@param on_started? fun(answer: table)
function M.start(server, command, argument, on_started)
  -- As :make does.
  if vim.o.autowrite or vim.o.autowriteall then
    vim.cmd("silent! wall")
  end
  if command == "record" then
    argument.instruments, argument.counters = server.instruments, server.counters
  end
  server:execute(command, argument, function(answer)
    if answer.needsTarget then
      ask_for_target(server, function(subject)
        M.start(server, command, vim.tbl_extend("force", argument, subject), on_started)
      end)
    elseif on_started then
      on_started(answer)
    end
  end)
end

---@param server dlight.Server
---@param words string[] Nothing, a target's name, or `--` and a command
function M.record(server, words)
  if words[1] == "--" and words[2] then
    M.start(server, "record", { program = words[2], args = vim.list_slice(words, 3) })
  elseif words[1] == "--" then
    report("use :Dlight record [TARGET], or :Dlight record -- PROGRAM [ARGUMENT...]")
  else
    M.start(server, "record", words[1] and { target = table.concat(words, " ") } or { uri = current_file() })
  end
end

---@param server dlight.Server
function M.choose_target(server)
  ask_for_target(server, function(subject)
    M.start(server, "record", subject)
  end)
end

---Runs the last Record lens at or above the cursor, else the file's first.
---@param server dlight.Server
function M.record_nearest(server)
  local here = vim.fn.line(".") - 1
  local buffer = vim.api.nvim_get_current_buf()
  -- The server reads a buffer that is not attached from the disk.
  if vim.bo.modified then
    server:attach(buffer)
  end
  server:when_ready(function()
    ---@param lenses lsp.CodeLens[]
    require("dlight.costs").request(server, "textDocument/codeLens", buffer, function(lenses)
      local nearest
      for _, lens in ipairs(lenses) do
        if lens.command.command == "dlight.record" and (not nearest or lens.range.start.line <= here) then
          nearest = lens
        end
      end
      if nearest then
        M.start(server, "record", nearest.command.arguments[1] --[[@as table]])
      else
        report("this file has no main, test or benchmark; use :Dlight target")
      end
    end)
  end)
end

---@param server dlight.Server
---@param words string[] A function's name; without one, the word under the cursor
function M.trace(server, words)
  M.start(
    server,
    "trace",
    { ["function"] = words[1] and table.concat(words, " ") or vim.fn.expand("<cword>") }
  )
end

---@param server dlight.Server
---@param words string[] A target to watch; without one, turns watching on or off
function M.watch(server, words)
  local argument = words[1] and { watching = true, target = table.concat(words, " ") } or {}
  M.start(server, "watch", argument, function(answer)
    local news = answer.watching and ("recording %s after each rebuild"):format(answer.watching)
    vim.notify("dlight: " .. (news or "no longer watching"))
  end)
end

---@param server dlight.Server
---@param words string[] A pid; without one, asks
function M.attach(server, words)
  if words[1] then
    M.start(server, "record", { pid = tonumber(words[1]) or words[1] })
    return
  end
  ---@param processes dlight.Process[]
  server:request("dlight/processes", nil, function(processes)
    local choices = vim.tbl_map(function(process)
      return { label = ("%7d  %s"):format(process.pid, process.commandLine), pid = process.pid }
    end, processes)
    choice.ask("Attach to", choices, function(chosen)
      M.start(server, "record", { pid = chosen.pid })
    end)
  end)
end

return M
