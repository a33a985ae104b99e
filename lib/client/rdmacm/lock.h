/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The library's one lock. The exports take it, and every other function of the library expects it
 * to be held unless its header says otherwise. The daemon serves one call at a time, so finer locks
 * would gain little. It is released for each wait. A thread can be cancelled only while it
 * waits for an event.
 *
 * The verbs' locks nest inside it.
 */
#pragma once

void rcm_lock(void);
void rcm_unlock(void);

/* Sleeps until rcm_wake_all, or for no reason. */
void rcm_sleep(void);
void rcm_wake_all(void);

/* Forgets the sleepers, who stayed with the parent. */
void rcm_unlock_in_child(void);
