/* SPDX-License-Identifier: BSD-3-Clause */
/* The counters. Each engine adds to its own set; any thread may read them. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* doc/monitoring.md says what each means. Where mlx5 has a name for the thing, it is used. */
#define CRAG_COUNTERS(X)                                                                           \
	X(tx_packets)                                                                              \
	X(tx_bytes)                                                                                \
	X(rx_packets)                                                                              \
	X(rx_bytes)                                                                                \
	X(local_packets)                                                                           \
	X(handed_over_packets)                                                                     \
	X(tx_kernel_packets)                                                                       \
	X(rx_kernel_packets)                                                                       \
	X(tx_raw_packets)                                                                          \
	X(rx_raw_packets)                                                                          \
	X(tx_nic_large_sends)                                                                      \
	X(rx_send_requests)                                                                        \
	X(rx_write_requests)                                                                       \
	X(rx_read_requests)                                                                        \
	X(rx_atomic_requests)                                                                      \
	X(retransmitted_packets)                                                                   \
	X(replayed_responses)                                                                      \
	X(early_resends)                                                                           \
	X(sr_offers)                                                                               \
	X(sr_agreements)                                                                           \
	X(sr_probes)                                                                               \
	X(sr_sacks)                                                                                \
	X(sr_held_packets)                                                                         \
	X(sr_changed_responses)                                                                    \
	X(sr_path_surveys)                                                                         \
	X(out_of_buffer)                                                                           \
	X(out_of_sequence)                                                                         \
	X(duplicate_request)                                                                       \
	X(packet_seq_err)                                                                          \
	X(implied_nak_seq_err)                                                                     \
	X(local_ack_timeout_err)                                                                   \
	X(rnr_nak_retry_err)                                                                       \
	X(req_transport_retries_exceeded)                                                          \
	X(req_rnr_retries_exceeded)                                                                \
	X(req_remote_invalid_request)                                                              \
	X(req_remote_access_errors)                                                                \
	X(req_remote_operation_errors)                                                             \
	X(resp_invalid_request)                                                                    \
	X(resp_remote_access_errors)                                                               \
	X(resp_local_length_error)                                                                 \
	X(resp_local_protection_errors)                                                            \
	X(req_cqe_error)                                                                           \
	X(resp_cqe_error)                                                                          \
	X(req_cqe_flush_error)                                                                     \
	X(resp_cqe_flush_error)                                                                    \
	X(cq_overruns)                                                                             \
	X(rx_icrc_encapsulated)                                                                    \
	X(np_ecn_marked_roce_packets)                                                              \
	X(np_cnp_sent)                                                                             \
	X(rp_cnp_handled)                                                                          \
	X(rp_cnp_ignored)                                                                          \
	X(cm_rx_mads)                                                                              \
	X(cm_tx_mads)                                                                              \
	X(cm_established)                                                                          \
	X(cm_retries)                                                                              \
	X(cm_duplicates)                                                                           \
	X(cm_timeouts)                                                                             \
	X(cm_rejects_sent)                                                                         \
	X(cm_rejects_received)                                                                     \
	X(cm_stale_connections)                                                                    \
	X(drop_mad_malformed)                                                                      \
	X(drop_mad_unexpected)                                                                     \
	X(drop_mad_backlog)                                                                        \
	X(drop_mad_queue_full)                                                                     \
	X(drop_malformed)                                                                          \
	X(drop_unknown_qp)                                                                         \
	X(drop_pkey)                                                                               \
	X(drop_qkey)                                                                               \
	X(drop_qp_state)                                                                           \
	X(drop_qp_type)                                                                            \
	X(drop_address)                                                                            \
	X(drop_stale_response)                                                                     \
	X(drop_no_route)                                                                           \
	X(drop_no_neighbour)                                                                       \
	X(drop_offload_refused)                                                                    \
	X(drop_hand_over_full)                                                                     \
	X(drop_kernel_queue_full)                                                                  \
	X(drop_hold_full)                                                                          \
	X(drop_selective_refused)                                                                  \
	X(drop_memory_stalled)                                                                     \
	X(drop_tx_stalled)

enum crag_counter {
#define X(name) CRAG_COUNTER_##name,
	CRAG_COUNTERS(X)
#undef X
	CRAG_COUNTER_END
};

struct crag_counters {
	_Atomic uint64_t value[CRAG_COUNTER_END];
};

/* One direction of a QP's frames. */
struct crag_traffic {
	_Atomic uint64_t packets;
	_Atomic uint64_t bytes;
};

/* There is one writer, so this needs no locked instruction. */
static inline void
crag_add_alone(_Atomic uint64_t *value, uint64_t amount)
{
	atomic_store_explicit(value, atomic_load_explicit(value, memory_order_relaxed) + amount,
			      memory_order_relaxed);
}

static inline void
crag_counter_add(struct crag_counters *counters, enum crag_counter which, uint64_t amount)
{
	crag_add_alone(&counters->value[which], amount);
}

static inline void
crag_traffic_add(struct crag_traffic *traffic, uint32_t packets, uint32_t bytes)
{
	crag_add_alone(&traffic->packets, packets);
	crag_add_alone(&traffic->bytes, bytes);
}

#define CRAG_COUNT_N(worker, name, n) crag_counter_add(&(worker)->counters, CRAG_COUNTER_##name, n)
#define CRAG_COUNT(worker, name) CRAG_COUNT_N(worker, name, 1)
