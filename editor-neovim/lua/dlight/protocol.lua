---@meta
-- What dlight adds to the Language Server Protocol; docs/protocol.md describes it.

---@class dlight.Status
---@field state "idle"|"building"|"recording"|"paused"
---@field experiment? string
---@field elapsed number
---@field program? string
---@field metric? string
---@field metrics dlight.Metric[]
---@field showing boolean
---@field baseline? { summary: string, compared: boolean }
---@field scope? string
---@field watching? string
---@field disk? string

---@class dlight.Metric
---@field name string
---@field description string
---@field total string

---@class dlight.LineHeat
---@field line integer
---@field level integer
---@field verdict? string
---@field label string

---@class dlight.HotLine
---@field path string
---@field line integer
---@field function string
---@field label string
---@field text string

---@class dlight.Caller
---@field function string
---@field label string
---@field uri? string
---@field line? integer

---@class dlight.Targets
---@field targets { name: string, kind: string, detail: string, record: table }[]

---@class dlight.Instrument
---@field name string
---@field description string
---@field default boolean

---@class dlight.Process
---@field pid integer
---@field commandLine string

---@class dlight.RunInTerminal
---@field command string[]
---@field cwd string
---@field env table<string, string>
