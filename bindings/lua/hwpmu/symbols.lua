-- Names for the addresses in a stream's samples.
local convert = require "hwpmu.convert"
local handle = require "hwpmu.handle"
local names = require "hwpmu.names"
local native = require "hwpmu.native"
local options = require "hwpmu.options"
local sample = require "hwpmu.sample"

local symbols = {}

local Symbols, properties = handle.class "Symbols"

local LATEST = -1
local MODULE_KINDS = names.set("HWPMU_MODULE_", "file vdso kernel jit")
local SYMBOL_FLAGS = names.set("HWPMU_SYMBOL_", "is_file_offset=FILE_OFFSET ambiguous")
local STACK_FLAGS = names.set("HWPMU_STACK_", "cut unwound")
local module_fields = convert.fields "name path local_path"
local symbol_fields = convert.fields "name=c_function mangled file line? address start? length?"

local Symbol = { __name = "hwpmu.Symbol" }

function Symbol:__tostring()
  local place = self.file and self.line and (" at %s:%d"):format(self.file, self.line) or ""
  return ("%s (%s)%s"):format(self.name or ("0x%x"):format(self.address), self.module.name, place)
end

local function symbol(struct)
  local module, outer = struct.module, struct.inlined_into
  local record = symbol_fields(struct, {
    module = module_fields(module, {
      kind = MODULE_KINDS.names[module.kind],
      build_id = convert.hex(module.build_id, module.build_id_size),
    }),
    inlined_into = outer and symbol(outer),
  })
  return setmetatable(SYMBOL_FLAGS:spread(record, struct.flags), Symbol)
end

local function stack(struct)
  local frames = convert.array(native.hwpmu_stack_frame, struct, struct.count, symbol)
  return STACK_FLAGS:spread({ frames = frames }, struct.flags)
end

function Symbols:resolve(address, pid, time)
  self._stream:_refuse_if_profiled()
  return self:_get(symbol, native.hwpmu_symbols_resolve, pid, time or LATEST, address)
end

function Symbols:stack(taken)
  if getmetatable(taken) ~= sample.metatable then
    options.misuse("stack takes a sample, not %s", tostring(taken))
  end
  self._stream:_refuse_if_profiled()
  return self:_get(stack, native.hwpmu_symbols_stack, taken._handle)
end

function Symbols:forget(time)
  self._stream:_refuse_if_profiled()
  return self:_do(native.hwpmu_symbols_forget, time)
end

function properties:notes()
  self._stream:_refuse_if_profiled()
  return convert.all(native.hwpmu_symbols_note, self:_raw())
end

local OPTIONS = {
  lines = options.flag "HWPMU_SYMBOLS_LINES",
  mangled = options.flag "HWPMU_SYMBOLS_MANGLED",
  jit_files = options.unless "HWPMU_SYMBOLS_NO_JIT_FILES",
  search_path = options.joined ":",
  kallsyms = options.plain,
  jit = handle.option "Jit",
}

function symbols.open(stream, given)
  local opts = options.fill("symbols", native.hwpmu_symbols_opts(), OPTIONS, given)
  local resolver, err = stream:_open(Symbols, native.hwpmu_symbols_open, opts)
  if resolver then
    resolver._stream, resolver._jit = stream, given and given.jit
    handle.share_logs(resolver, resolver._jit)
  end
  return resolver, err
end

return symbols
