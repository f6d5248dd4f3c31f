-- Draws costs into the buffers on show: hints, heat and lenses.

local dlight = require("dlight")
local servers = require("dlight.server")

local M = {}

local DELAY_MS = 30

local VERDICTS = { better = "DlightBetter", worse = "DlightWorse" }
local hint_namespace = vim.api.nvim_create_namespace("dlight.hints")
local lens_namespace = vim.api.nvim_create_namespace("dlight.lenses")
local is_scheduled = false

---@param buffer integer
---@param lines dlight.LineHeat[]
local function draw_hints(buffer, lines)
  vim.api.nvim_buf_clear_namespace(buffer, hint_namespace, 0, -1)
  for _, heat in ipairs(lines) do
    vim.api.nvim_buf_set_extmark(buffer, hint_namespace, heat.line, 0, {
      virt_text = { { " " .. heat.label, VERDICTS[heat.verdict] or ("DlightHint" .. heat.level) } },
      hl_mode = "combine",
      line_hl_group = dlight.options.heat and "DlightHeat" .. heat.level or nil,
      -- Below diagnostics and everything else that marks a line.
      priority = 1,
      strict = false,
    })
  end
end

---@param buffer integer
---@param lenses lsp.CodeLens[]
local function draw_lenses(buffer, lenses)
  vim.api.nvim_buf_clear_namespace(buffer, lens_namespace, 0, -1)
  ---@type table<integer, string[][]>
  local rows = {}
  for _, lens in ipairs(dlight.options.lenses and lenses or {}) do
    local line, title = lens.range.start.line, lens.command.title
    rows[line] = rows[line] or {}
    table.insert(rows[line], { rows[line][1] and " | " or "", "DlightLens" })
    local records = lens.command.command == "dlight.record"
    table.insert(rows[line], records and { "▶ " .. title, "DlightRecord" } or { title, "DlightLens" })
  end
  for line, chunks in pairs(rows) do
    local indent = (vim.api.nvim_buf_get_lines(buffer, line, line + 1, false)[1] or ""):match("^%s*")
    local width = vim.api.nvim_buf_call(buffer, function()
      return vim.fn.strdisplaywidth(indent)
    end)
    vim.api.nvim_buf_set_extmark(buffer, lens_namespace, line, 0, {
      virt_lines = { { { (" "):rep(width) }, unpack(chunks) } },
      virt_lines_above = true,
      strict = false,
    })
  end
end

---Asks about a buffer, and drops an answer that an edit has overtaken.
---@param server dlight.Server
---@param method string
---@param buffer integer
---@param on_answer fun(answer: table)
function M.request(server, method, buffer, on_answer)
  local tick = vim.b[buffer].changedtick
  -- Neovim sends a buffer's pending edits only before a request from within that buffer.
  vim.api.nvim_buf_call(buffer, function()
    server:request(method, { textDocument = { uri = vim.uri_from_bufnr(buffer) } }, function(answer)
      if vim.api.nvim_buf_is_loaded(buffer) and vim.b[buffer].changedtick == tick then
        on_answer(answer or {})
      end
    end)
  end)
end

---@param buffer integer
local function draw(buffer)
  local server = servers.find(buffer)
  if not server or server.waiting then
    draw_hints(buffer, {})
    draw_lenses(buffer, {})
    return
  end
  if dlight.is_own_file(buffer) then
    server:attach(buffer)
    return
  end
  M.request(server, "dlight/lineHeat", buffer, function(lines)
    if #lines > 0 and server:attach(buffer) then
      M.draw_soon()
      return
    end
    draw_hints(buffer, lines)
    -- The server knows only the saved text of a buffer that is not attached; its lenses move with the edits.
    if vim.bo[buffer].modified and not vim.lsp.buf_is_attached(buffer, server.client.id) then
      return
    end
    M.request(server, "textDocument/codeLens", buffer, function(lenses)
      draw_lenses(buffer, lenses)
    end)
  end)
end

---Redraws the files of this tab page, once for a burst of calls.
function M.draw_soon()
  if is_scheduled then
    return
  end
  is_scheduled = true
  vim.defer_fn(function()
    is_scheduled = false
    for _, buffer in ipairs(vim.fn.tabpagebuflist()) do
      if dlight.is_file(buffer) then
        draw(buffer)
      end
    end
  end, DELAY_MS)
end

require("dlight.highlights").follow_colour_scheme()
vim.api.nvim_create_autocmd(
  { "BufEnter", "BufReadPost", "BufWinEnter", "BufWritePost", "TextChanged", "TextChangedI" },
  {
    group = vim.api.nvim_create_augroup("dlight.costs", {}),
    callback = M.draw_soon,
  }
)

return M
