/* For an owner that hands a resolver its stream's records later, or on another thread. */
#ifndef HWP_SYMBOL_RESOLVE_RELAY_H
#define HWP_SYMBOL_RESOLVE_RELAY_H

#include "symbol/resolve/resolver.h"

/* Takes the resolver off its stream. The caller makes the observer's calls from now on. */
static inline struct hwp_observer *hwp_symbols_take_over(struct hwpmu_symbols *symbols)
{
	hwp_stream_unobserve(symbols->stream, &symbols->observer);
	return &symbols->observer;
}

#endif
