/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Writes pcapng with one Ethernet interface. DPDK's writer needs a running EAL and its buffers, and
 * libpcap only reads the format. Errors stay in the stream. Main thread only.
 */
#pragma once

#include <stdio.h>

#include "abi/monitor.h"

void pcapng_begin(FILE *file, const char *interface, uint32_t snap_length);
/* The frame's bytes follow the record. */
void pcapng_frame(FILE *file, const struct crag_capture_record *record);
void pcapng_end(FILE *file, uint64_t written, uint64_t dropped);
