/**
 * @file
 * All of hwpmu.
 */
#ifndef HWPMU_H
#define HWPMU_H

#include <hwpmu/base.h>
#include <hwpmu/reading.h>
#include <hwpmu/sample.h>
#include <hwpmu/stream.h>
#include <hwpmu/event.h>
#include <hwpmu/counter.h>
#include <hwpmu/metric.h>
#include <hwpmu/iommu.h>
#include <hwpmu/hv24x7.h>
#include <hwpmu/cqm.h>
#include <hwpmu/ibs.h>
#include <hwpmu/lbr.h>
#include <hwpmu/memory.h>
#include <hwpmu/symbol.h>
#include <hwpmu/jit.h>
#include <hwpmu/object.h>
#include <hwpmu/runtime.h>
#include <hwpmu/profile.h>
#include <hwpmu/diff.h>
#include <hwpmu/doctor.h>

#endif
