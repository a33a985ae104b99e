/* SPDX-License-Identifier: BSD-3-Clause */
/* Every limit that the device advertises. */
#pragma once

/* Of one daemon. */
#define CRAG_MAX_DEVICES 8
#define CRAG_MAX_ENGINES 32
#define CRAG_MAX_PD (1u << 18)
#define CRAG_MAX_MR (1u << 18)
#define CRAG_MAX_MW (1u << 18)
#define CRAG_MAX_CQ (1u << 18)
#define CRAG_MAX_QP (1u << 18)
#define CRAG_MAX_SRQ (1u << 16)
#define CRAG_MAX_AH (1u << 18)
#define CRAG_MAX_XRCD (1u << 12)
/* Completion channels of one context; each is a descriptor in the daemon. */
#define CRAG_MAX_CHANNELS (1u << 12)
#define CRAG_MAX_CM_CHANNELS (1u << 14)
#define CRAG_MAX_CM_IDS (1u << 18)
#define CRAG_MAX_CQE (1u << 20)
#define CRAG_MAX_WR (1u << 14)
#define CRAG_MAX_SGE 32u
#define CRAG_MAX_INLINE 256u
#define CRAG_MAX_RD_ATOMIC 128u
/* What a ConnectX serves. Programs take the advertised figure to hold for their peer too. */
#define CRAG_DEFAULT_RD_ATOMIC 16u
#define CRAG_MAX_MESSAGE (1u << 30)
#define CRAG_MAX_GIDS 128u
#define CRAG_MAX_MCAST_GROUPS 256u
#define CRAG_MAX_MCAST_QPS 32u

#define CRAG_PKEY 0xffff
/* A locally administered OUI, so that no program takes Crag for another device. */
#define CRAG_VENDOR_ID 0x02c4a6
#define CRAG_PART_ID 1
/* The device clock is CLOCK_MONOTONIC in nanoseconds. */
#define CRAG_CLOCK_KHZ 1000000
