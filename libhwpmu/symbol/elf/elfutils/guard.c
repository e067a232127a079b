/* Out of memory, elfutils passes for a file with less in it, or ends the process. Neither may be.
 */
#include "symbol/elf/elfutils/open.h"

#if HWP_HAVE_ELFUTILS

#include <setjmp.h>

#include "core/cancel.h"

/* libdw's handler takes no argument. This is set only while a guarded call runs. */
static _Thread_local jmp_buf *way_out;

__attribute__((noreturn)) static void leave_libdw(void)
{
	longjmp(*way_out, 1);
}

void hwp_elfutils_guard_dwarf(Dwarf *dwarf)
{
	dwarf_new_oom_handler(dwarf, leave_libdw);
}

static bool take_errors(void)
{
	bool in_libelf = elf_errno() != 0, in_libdw = dwarf_errno() != 0;

	return in_libelf || in_libdw;
}

static int run_guarded(int (*work)(void *), void *user)
{
	jmp_buf here;
	int rc;

	take_errors();
	errno = 0;
	if (setjmp(here)) {
		way_out = NULL;
		return -ENOMEM;
	}
	way_out = &here;
	rc = work(user);
	way_out = NULL;
	/* Their error numbers are private, and malloc() can set errno and yet succeed. */
	return errno == ENOMEM && take_errors() ? -ENOMEM : rc;
}

/* libelf reads files by itself. */
int hwp_elfutils_run(int (*work)(void *), void *user)
{
	return HWP_UNCANCELLED(run_guarded(work, user));
}

#endif
