-- The workspace's experiments in a picker: open, baseline, merge, rename, save as, delete.

local choice = require("dlight.choice")
local dlight = require("dlight")

local M = {}

---@class dlight.Listing
---@field path string
---@field name string
---@field description string
---@field started integer
---@field size string
---@field isLive boolean
---@field isShown boolean
---@field isBaseline boolean
---@field label string Added here, for the picker

---@param server dlight.Server
---@param on_list fun(listings: dlight.Listing[]) Not called when there are none
local function list(server, on_list)
  ---@param listings dlight.Listing[]
  server:request("dlight/experiments", nil, function(listings)
    if #listings == 0 then
      dlight.report("there is no experiment yet; use :Dlight record first")
      return
    end
    for _, listing in ipairs(listings) do
      listing.label = vim.fn.strtrans(
        ("%-16s %s %8s  %s%s%s"):format(
          listing.name,
          os.date("%m-%d %H:%M:%S", math.floor(listing.started / 1000)),
          listing.size,
          listing.isShown and "[on show] " or "",
          listing.isBaseline and "[baseline] " or "",
          listing.description
        )
      )
    end
    on_list(listings)
  end)
end

---Asks for one more at a time, since `vim.ui.select` takes only one.
---@param server dlight.Server
---@param listings dlight.Listing[]
---@param paths string[]
local function merge(server, listings, paths)
  ---@type table[]
  local choices = vim.tbl_filter(function(listing)
    return not vim.list_contains(paths, listing.path)
  end, listings)
  if #paths > 1 then
    table.insert(choices, 1, { label = ("Merge these %d"):format(#paths) })
  elseif #choices == 0 then
    dlight.report("there is no other experiment to merge it with")
    return
  end
  choice.ask("Merge with", choices, function(chosen)
    if chosen.path then
      merge(server, listings, vim.list_extend(paths, { chosen.path }))
    else
      server:execute("merge", { paths = paths })
    end
  end)
end

---@param server dlight.Server
---@param listings dlight.Listing[]
---@param listing dlight.Listing
local function offer_actions(server, listings, listing)
  local path = listing.path
  local actions = {
    open = function()
      server:execute("open", { path = path })
    end,
    baseline = function()
      server:execute("baseline", { path = path })
    end,
    merge = function()
      merge(server, listings, { path })
    end,
    rename = function()
      vim.ui.input({ prompt = "New name: ", default = listing.name }, function(name)
        if name then
          server:execute("rename", { path = path, name = name })
        end
      end)
    end,
    save = function()
      local options = { prompt = "Save as: ", default = vim.fs.basename(path), completion = "file" }
      vim.ui.input(options, function(to)
        if to then
          server:execute("saveAs", { path = path, to = vim.fn.fnamemodify(to, ":p") })
        end
      end)
    end,
    delete = function()
      choice.ask("Delete it for good", { { label = "Keep" }, { label = "Delete" } }, function(answer)
        if answer.label == "Delete" then
          server:execute("delete", { path = path })
        end
      end)
    end,
  }
  choice.ask(vim.fn.strtrans(listing.name), {
    { label = "Open", run = actions.open },
    { label = "Set as the baseline", run = actions.baseline },
    { label = "Merge with others", run = actions.merge },
    { label = "Rename", run = actions.rename },
    { label = "Save as", run = actions.save },
    { label = "Delete", run = actions.delete },
  }, function(action)
    action.run()
  end)
end

---@param server dlight.Server
function M.choose(server)
  list(server, function(listings)
    local disk = server.status and server.status.disk
    choice.ask(disk and ("Experiment (%s)"):format(disk) or "Experiment", listings, function(listing)
      offer_actions(server, listings, listing)
    end)
  end)
end

---@param server dlight.Server
---@param words string[] `previous`, `none` or a file; with nothing, the user chooses
function M.set_baseline(server, words)
  if words[1] == "previous" or words[1] == "none" then
    server:execute("baseline", { previous = words[1] == "previous" })
  elseif words[1] then
    server:execute("baseline", { path = vim.fn.fnamemodify(table.concat(words, " "), ":p") })
  else
    list(server, function(listings)
      choice.ask("Baseline", listings, function(listing)
        server:execute("baseline", { path = listing.path })
      end)
    end)
  end
end

return M
