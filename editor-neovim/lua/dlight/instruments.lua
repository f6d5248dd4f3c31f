-- Choosing what the next recordings measure: instruments, and counters. Also starts a new instrument.

local choice = require("dlight.choice")

local M = {}

---@class dlight.Checklist
---@field kind "instruments"|"counters" The field of the server that keeps the user's choice
---@field items { name: string, description?: string, default?: boolean }[]
---@field without string What an empty choice means

---@param server dlight.Server
---@param list dlight.Checklist
---@param names string[]
local function keep(server, list, names)
  local known = choice.names(list.items)
  for _, name in ipairs(names) do
    if not vim.list_contains(known, name) then
      local message = ("%s is not among the %s: %s"):format(name, list.kind, table.concat(known, ", "))
      require("dlight").report(message)
      return
    end
  end
  server[list.kind] = names
  vim.notify("dlight: the next recordings use " .. (#names > 0 and table.concat(names, ", ") or list.without))
end

---`vim.ui.select` takes one choice, so it asks again after each item that is switched on or off.
---@param server dlight.Server
---@param list dlight.Checklist
---@param is_on table<string, boolean>
local function ask(server, list, is_on)
  local choices, names = { { label = "Done" } }, {}
  for _, item in ipairs(list.items) do
    local label = ("[%s] %-8s %s"):format(is_on[item.name] and "x" or " ", item.name, item.description or "")
    table.insert(choices, { label = label, name = item.name })
    names[#names + 1] = is_on[item.name] and item.name or nil
  end
  choice.ask(("The %s of the next recordings"):format(list.kind), choices, function(chosen)
    if chosen.name then
      is_on[chosen.name] = not is_on[chosen.name]
      ask(server, list, is_on)
    else
      keep(server, list, names)
    end
  end)
end

---@param server dlight.Server
---@param list dlight.Checklist
---@param words string[] Names, perhaps joined by commas; without any, asks
local function choose(server, list, words)
  if #words > 0 then
    keep(server, list, vim.split(table.concat(words, ","), ",+", { trimempty = true }))
    return
  end
  local chosen, is_on = server[list.kind] or {}, {}
  for _, item in ipairs(list.items) do
    is_on[item.name] = vim.list_contains(chosen, item.name) or #chosen == 0 and item.default
  end
  ask(server, list, is_on)
end

---@param server dlight.Server
---@param words string[]
function M.choose(server, words)
  server:request("dlight/instruments", nil, function(items)
    choose(server, { kind = "instruments", items = items, without = "each target's instruments" }, words)
  end)
end

---@param server dlight.Server
---@param words string[]
function M.choose_counters(server, words)
  server:request("dlight/counters", nil, function(names)
    local items = vim.tbl_map(function(name)
      return { name = name }
    end, names)
    choose(server, { kind = "counters", items = items, without = "no counters of your choice" }, words)
  end)
end

---The server writes the file, and opens it.
---@param server dlight.Server
---@param words string[] Its name; without one, asks
function M.create(server, words)
  ---@param name? string
  local function create(name)
    if name then
      server:execute("newInstrument", { name = name ~= "" and name or nil })
    end
  end
  if words[1] then
    create(table.concat(words, " "))
  else
    vim.ui.input({ prompt = "The new instrument's name: " }, create)
  end
end

return M
