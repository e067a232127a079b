/*
 * hwpmu.native: the C API under its own names, for the Lua files beside it and for nobody else.
 *
 * A call that can fail returns its result and then its outputs, or else nil and an error. Misuse,
 * such as a number out of range, raises an error before the library is called.
 */
%module hwpmu_native

/* Share no types with the host's own SWIG modules. */
%begin %{
#define SWIG_TYPE_TABLE hwpmu
%}

%{
#include "native.h"

/* SWIG adds swig_type() and swig_equals() to the globals even under -nomoduleglobal. */
#undef lua_pushglobaltable
#define lua_pushglobaltable(L) lua_newtable(L)
%}

%include "handles.i"

%define HWPMU_INTEGER(TYPE, LEAST, MOST)
%typemap(in) TYPE "$1 = (TYPE)hwp_lua_check_range(L, $input, LEAST, MOST);"
%typemap(out) TYPE "hwp_lua_push_signed(L, $1); SWIG_arg++;"
%enddef

HWPMU_INTEGER(int, INT_MIN, INT_MAX)
HWPMU_INTEGER(int32_t, INT32_MIN, INT32_MAX)
HWPMU_INTEGER(int64_t, INT64_MIN, INT64_MAX)
HWPMU_INTEGER(uint32_t, 0, UINT32_MAX)
HWPMU_INTEGER(size_t, 0, PTRDIFF_MAX)

/* SWIG's own typemaps would pass these through a double. */
%typemap(in) uint64_t "$1 = hwp_lua_check_u64(L, $input);"
%typemap(out) uint64_t "hwp_lua_push_u64(L, $1); SWIG_arg++;"

%typemap(in) const char * "$1 = ($1_ltype)hwp_lua_check_text(L, $input);"
%typemap(in) const void *data "$1 = ($1_ltype)luaL_checkstring(L, $input);"

%typemap(in, numinputs=0) double *out (double number) "$1 = &number;"
%typemap(argout) double *out "lua_pushnumber(L, *$1); SWIG_arg++;"

%typemap(in, numinputs=0) struct hwpmu_error *err (struct hwpmu_error failure) "$1 = &failure;"
%typemap(argout) struct hwpmu_error *err {
	if (result < 0)
		return hwp_lua_fail(L, $1);
}
%typemap(out) const struct hwpmu_error * {
	if ($1)
		hwp_lua_push_error(L, $1);
	else
		lua_pushnil(L);
	SWIG_arg++;
}

/* An error of the function is kept until the library has returned, and raised then. */
%define HWPMU_CALLBACK(FN, NAME)
%{
static int visit_##NAME(const struct NAME *item, void *walk)
{
	return hwp_lua_walk_visit(walk, item);
}
%}
%typemap(in) (FN fn, void *user) (struct hwp_lua_walk walk) {
	walk.function = $input;
	$1 = visit_##NAME;
	$2 = &walk;
}
%typemap(check) (FN fn, void *user) {
	hwp_lua_walk_begin(L, $2, push_borrowed, $descriptor(struct NAME *));
}
%typemap(argout) (FN fn, void *user) "hwp_lua_walk_end($2);"
%enddef

/* Samples and records come through a queue, and a Lua state belongs to one thread. */
%ignore hwpmu_stream_run;
%ignore hwpmu_stream_poll;
%ignore hwpmu_stream_drain;
%ignore hwpmu_stream_on_record;
%ignore hwpmu_stream_background_begin;
%ignore hwpmu_stream_background_end;
%ignore hwpmu_sample_copy;
%ignore hwpmu_sample_free;

%include "hwpmu.i"

HWPMU_HANDLE(hwp_lua_queue)
%include "queue.h"

%native(set_boxing) int hwp_lua_set_boxing(lua_State *L);
%native(set_wording) int hwp_lua_set_wording(lua_State *L);
%native(error_metatable) int hwp_lua_error_metatable(lua_State *L);
%native(log_take) int hwp_lua_log_take(lua_State *L);
%native(log_attach) int log_attach(lua_State *L);
%native(runtime_attach) int runtime_attach(lua_State *L);
%native(region_enter) int hwp_lua_runtime_enter(lua_State *L);
%native(region_leave) int hwp_lua_region_leave(lua_State *L);
%native(queue_pop) int queue_pop(lua_State *L);
%native(bytes) int bytes(lua_State *L);

%inline %{
static int is_chain_marker(uint64_t entry)
{
	return entry >= HWPMU_CHAIN_MARKER;
}
%}

%wrapper %{
/* log_attach(context_opts) gives the buffer to which the context will log. */
static int log_attach(lua_State *L)
{
	hwp_lua_log_attach(L, SWIG_MustGetPtr(L, 1, SWIGTYPE_p_hwpmu_context_opts, 0, 1, __func__));
	return 1;
}

/* runtime_attach(profile_opts, gives_frames) gives what the profile must keep alive. */
static int runtime_attach(lua_State *L)
{
	hwp_lua_runtime_attach(L, SWIG_MustGetPtr(L, 1, SWIGTYPE_p_hwpmu_profile_opts, 0, 1, __func__),
			       lua_toboolean(L, 2));
	return 1;
}

/* queue_pop(queue, metatable) gives a sample; false and a record's handle; or nothing. */
static int queue_pop(lua_State *L)
{
	struct hwp_lua_queue *queue = SWIG_MustGetPtr(L, 1, SWIGTYPE_p_hwp_lua_queue, 0, 1, __func__);
	struct handle *handle;
	bool is_sample;

	if (!queue || !hwp_lua_queue_length(queue))
		return 0;
	handle = push_handle(L, SWIGTYPE_p_hwpmu_record, free);
	handle->swig.ptr = hwp_lua_queue_take(queue, &is_sample);
	if (!is_sample) {
		lua_pushboolean(L, false);
		lua_insert(L, -2);
		return 2;
	}
	handle->swig.type = SWIGTYPE_p_hwpmu_sample;
	handle->close = hwp_lua_sample_free;
	hwp_lua_push_sample(L, handle->swig.ptr);
	lua_insert(L, -2);
	lua_setfield(L, -2, "_handle");
	lua_pushvalue(L, 2);
	lua_setmetatable(L, -2);
	return 1;
}

/* bytes(pointer, length) gives them as a string. */
static int bytes(lua_State *L)
{
	const char *start = SWIG_MustGetPtr(L, 1, NULL, 0, 1, __func__);

	lua_pushlstring(L, start ? start : "", start ? hwp_lua_check_range(L, 2, 0, UINT32_MAX) : 0);
	return 1;
}
%}
