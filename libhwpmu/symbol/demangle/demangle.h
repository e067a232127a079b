#ifndef HWP_SYMBOL_DEMANGLE_DEMANGLE_H
#define HWP_SYMBOL_DEMANGLE_DEMANGLE_H

#include "core/text.h"
#include "os/spare_stack.h"

/* Longer names stay mangled. */
#define HWP_MAX_DEMANGLED_BYTES 65535

/* A zeroed one is ready. It loads the C++ runtime when it first meets a C++ name. */
struct hwp_demangler {
	bool searched;
	struct hwp_spare_stack stack;
	void *library;
	char *(*cxx)(const char *name, char *buffer, size_t *size, int *status);
};

/* Appends the readable form of a C++ or Rust name. False, with rubbish appended, for others. */
bool hwp_demangle(struct hwp_demangler *demangler, const char *name, struct hwp_text *out);
void hwp_demangler_free(struct hwp_demangler *demangler);

/* The same for what follows the "_R" of Rust's v0 scheme. */
bool hwp_demangle_rust_v0(const char *name, struct hwp_text *out);

/* Rust's Punycode, which has '_' in place of '-'. */
bool hwp_add_punycode(struct hwp_text *out, const char *text, size_t length);

#endif
