/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/session/account.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define SECONDS_BETWEEN_LINES 10

void
crag_account_set_limits(struct crag_account *account, const struct crag_quotas *quotas,
			unsigned int devices)
{
	for (enum crag_quota quota = 0; quota < CRAG_QUOTA_END; quota++)
		account->quota[quota].limit =
			crag_quota_limit(quotas, quota, account->uid, devices);
}

struct crag_account *
crag_account_of(struct crag_accounts *accounts, uid_t uid, const struct crag_quotas *quotas,
		unsigned int devices, int helper_wake)
{
	struct crag_account *account;

	LIST_FOREACH(account, accounts, link)
		if (account->uid == uid)
			return account;
	account = aligned_alloc(_Alignof(struct crag_account), sizeof(*account));
	if (account)
		memset(account, 0, sizeof(*account));
	if (!account || !(account->closer = crag_closer_create())) {
		free(account);
		return NULL;
	}
	if (!(account->helper = crag_helper_create(helper_wake))) {
		crag_closer_destroy(account->closer);
		free(account);
		return NULL;
	}
	account->uid = uid;
	crag_account_set_limits(account, quotas, devices);
	LIST_INSERT_HEAD(accounts, account, link);
	return account;
}

/* The QPs fill in the tenants again. The limits follow the successor's settings, as at a reload. */
static CRAG_LAYOUT(crag_account, CRAG_LINK(crag_account, link), CRAG_ZERO(crag_account, closer),
		   CRAG_ZERO(crag_account, helper), CRAG_ZERO(crag_account, tenants));

void
crag_accounts_carry(struct crag_image *image, struct crag_accounts *accounts, int helper_wake)
{
	CRAG_CARRY_FOREACH(account, image, crag_account, LIST_FIRST(accounts), link.le_next)
		if (crag_image_loads(image) &&
		    (!(account->closer = crag_closer_create()) ||
		     !(account->helper = crag_helper_create(helper_wake))))
			crag_image_refuse(image, "it is out of memory: free some");
}

void
crag_accounts_collect(struct crag_accounts *accounts)
{
	const struct crag_account *account;

	LIST_FOREACH(account, accounts, link)
		crag_helper_collect(account->helper);
}

/* A user must not gain room in the log by connecting anew. */
static bool
is_settled(struct crag_account *account)
{
	bool settled = crag_log_settle(&account->log);
	time_t now = crag_log_now();

	settled &= !account->qps && !crag_closer_backlog(account->closer) &&
		   crag_helper_is_idle(account->helper);
	for (enum crag_quota quota = 0; quota < CRAG_QUOTA_END; quota++)
		settled &= !account->quota[quota].used && account->quota[quota].next_line <= now;
	return settled;
}

void
crag_accounts_tidy(struct crag_accounts *accounts, bool all)
{
	for (struct crag_account *account = LIST_FIRST(accounts), *next; account; account = next) {
		next = LIST_NEXT(account, link);
		if (!is_settled(account) && !all)
			continue;
		LIST_REMOVE(account, link);
		crag_helper_destroy(account->helper);
		crag_closer_destroy(account->closer);
		free(account);
	}
}

void
crag_account_explain(const struct crag_account *account, char why[CRAG_WHY_MAX])
{
	const struct crag_quota_type *type = &crag_quota_types[account->exceeded];

	snprintf(why, CRAG_WHY_MAX,
		 "user %u has reached the quota \"%s\" (%" PRIu64
		 "%s): use less, or have cragd started with a higher --quota %s=%s",
		 account->uid, type->name, account->quota[account->exceeded].limit,
		 type->in_bytes ? " bytes" : "", type->name, type->in_bytes ? "SIZE" : "N");
}

bool
crag_account_allows(struct crag_account *account, enum crag_quota quota, uint64_t amount)
{
	if (!account)
		return true;

	struct crag_allowance *allowance = &account->quota[quota];
	uint64_t used = allowance->used;
	char why[CRAG_WHY_MAX];

	if (quota == CRAG_QUOTA_DESCRIPTORS && amount)
		used += crag_closer_backlog(account->closer);
	if (used <= allowance->limit && amount <= allowance->limit - used)
		return true;
	account->exceeded = quota;
	if (crag_log_shows(CRAG_LOG_WARNING) && crag_log_now() >= allowance->next_line) {
		allowance->next_line = crag_log_now() + SECONDS_BETWEEN_LINES;
		crag_account_explain(account, why);
		crag_log_limited("%s", why);
	}
	return false;
}

bool
crag_account_take(struct crag_account *account, enum crag_quota quota, uint64_t amount)
{
	if (!crag_account_allows(account, quota, amount))
		return false;
	if (account)
		account->quota[quota].used += amount;
	return true;
}

bool
crag_account_take_with_descriptors(struct crag_account *account, enum crag_quota quota,
				   unsigned int descriptors)
{
	return crag_account_allows(account, quota, 1) &&
	       crag_account_take(account, CRAG_QUOTA_DESCRIPTORS, descriptors) &&
	       crag_account_take(account, quota, 1);
}

void
crag_account_give(struct crag_account *account, enum crag_quota quota, uint64_t amount)
{
	if (account)
		account->quota[quota].used -= amount;
}
