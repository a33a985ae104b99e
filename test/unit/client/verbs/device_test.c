/* SPDX-License-Identifier: BSD-3-Clause */
/* The device list, the queries, ownership and the log. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fixture.h"

static int log_file;
static int real_stderr;

static void
start_log(void)
{
	unsetenv("CRAG_LOG");
	log_file = memfd_create("log", 0);
	real_stderr = dup(STDERR_FILENO);
	dup2(log_file, STDERR_FILENO);
}

static const char *
end_log(void)
{
	static char text[4096];

	dup2(real_stderr, STDERR_FILENO);
	cr_assert_geq(pread(log_file, text, sizeof(text) - 1, 0), 0);
	return text;
}

static int
count_lines(const char *text)
{
	int lines = 0;

	for (; *text; text++)
		lines += *text == '\n';
	return lines;
}

SUITE(device);

Test(device, describes_itself)
{
	struct ibv_device_attr_ex attr;
	struct ibv_port_attr port;

	cr_assert_str_eq(ibv_get_device_name(f.context->device), "crag0");
	cr_assert_str_eq(f.context->device->ibdev_path, "/sys/class/infiniband/crag0");
	cr_assert_eq(ibv_get_device_guid(f.context->device), FAKE_GUID);
	cr_assert_eq(ibv_query_device_ex(f.context, NULL, &attr), 0);
	cr_assert(attr.orig_attr.node_guid == FAKE_GUID && attr.hca_core_clock == CRAG_CLOCK_KHZ);
	cr_assert_eq(ibv_query_port(f.context, 1, &port), 0);
	cr_assert(port.active_mtu == IBV_MTU_1024 && port.link_layer == IBV_LINK_LAYER_ETHERNET);
	cr_assert_eq(ibv_query_port(f.context, 2, &port), EINVAL);
}

Test(device, each_gid_call_has_its_own_answer_for_an_unused_index)
{
	struct ibv_gid_entry entries[2];
	union ibv_gid gid = {.raw = {1}};

	cr_assert_eq(ibv_query_gid(f.context, 1, 0, &gid), 0);
	cr_assert(!gid.global.subnet_prefix && !gid.global.interface_id);
	cr_assert_eq(ibv_query_gid(f.context, 1, CRAG_MAX_GIDS, &gid), -1);
	cr_assert_eq(ibv_query_gid_ex(f.context, 1, 0, entries, 0), ENODATA);
	cr_assert_eq(ibv_query_gid_table(f.context, entries, 0, 0), -EINVAL);
	cr_assert_eq(ibv_query_gid_table(f.context, entries, 2, 0), 1);
	cr_assert(entries[0].gid_index == FAKE_GID_INDEX && entries[0].gid.raw[12] == 192);
}

Test(device, a_reply_goes_back_to_an_ipv4_sender_at_service_level_0)
{
	_Alignas(struct ibv_grh)
		uint8_t header[40] = {[20] = 0x45, 0x68, [32] = 192, 0, 2, 9, 192, 0, 2, 1};
	const uint8_t sender[16] = {[10] = 0xff, 0xff, 192, 0, 2, 9};
	struct ibv_wc wc = {.wc_flags = IBV_WC_GRH, .sl = 2};
	struct ibv_ah_attr attr;

	cr_assert_eq(ibv_init_ah_from_wc(f.context, 1, &wc, (struct ibv_grh *)header, &attr), 0);
	cr_assert_arr_eq(attr.grh.dgid.raw, sender, sizeof(sender));
	cr_assert(attr.grh.sgid_index == FAKE_GID_INDEX && attr.grh.traffic_class == 0x68);
	cr_assert(attr.is_global && attr.sl == 0);
	header[39] = 2;
	cr_assert_eq(ibv_init_ah_from_wc(f.context, 1, &wc, (struct ibv_grh *)header, &attr), -1);
}

Test(device, objects_of_another_context_are_refused)
{
	struct ibv_context *second = open_device();
	struct ibv_qp_init_attr_ex attr = qp_attr(IBV_QPT_RC);

	cr_assert(!ibv_create_qp_ex(second, &attr) && errno == EINVAL);
	cr_assert(!ibv_create_cq(second, 1, NULL, f.channel, 0) && errno == EINVAL);
	cr_assert_eq(ibv_close_device(second), 0);
}

Test(device, objects_in_use_stay)
{
	struct ibv_td *td = ibv_alloc_td(f.context, &(struct ibv_td_init_attr){0});
	struct ibv_qp_init_attr_ex attr = qp_attr(IBV_QPT_RC);

	attr.srq = f.srq;
	attr.pd = ibv_alloc_parent_domain(
		f.context, &(struct ibv_parent_domain_init_attr){.pd = f.pd, .td = td});

	struct ibv_qp *qp = ready_qp(attr);

	cr_assert_eq(ibv_dealloc_td(td), EBUSY);
	cr_assert_eq(ibv_dealloc_pd(attr.pd), EBUSY);
	cr_assert_eq(ibv_destroy_srq(f.srq), EBUSY);
	cr_assert_eq(ibv_destroy_cq(f.cq), EBUSY);
	cr_assert_eq(ibv_destroy_comp_channel(f.channel), EBUSY);
	cr_assert(!ibv_destroy_qp(qp) && !ibv_dealloc_pd(attr.pd) && !ibv_dealloc_td(td));
	cr_assert_eq(fake.destroyed, 1, "only the QP is known to the daemon");
}

Test(device, what_it_lacks_is_not_supported)
{
	struct ibv_qp_init_attr_ex attr = qp_attr(IBV_QPT_UD);

	attr.send_ops_flags |= IBV_QP_EX_WITH_RDMA_READ;
	cr_assert(!ibv_create_qp_ex(f.context, &attr) && errno == EOPNOTSUPP);
	attr = qp_attr(IBV_QPT_DRIVER);
	cr_assert(!ibv_create_qp_ex(f.context, &attr) && errno == EOPNOTSUPP);
	cr_assert(!ibv_import_device(f.context->cmd_fd) && errno == EOPNOTSUPP);
	cr_assert(!ibv_reg_dmabuf_mr(f.pd, 0, 1, 0, -1, 0) && errno == EOPNOTSUPP);
	cr_assert_eq(ibv_query_ece(f.qp, &(struct ibv_ece){0}), EOPNOTSUPP);
}

Test(device, helpers_reach_the_stock_library_and_the_program_exports_no_verb)
{
	cr_assert_str_eq(ibv_wc_status_str(IBV_WC_SUCCESS), "success");
	cr_assert_eq(ibv_rate_to_mbps(IBV_RATE_10_GBPS), 10000);
	cr_assert_neq(dlsym(RTLD_DEFAULT, "ibv_open_device"), (void *)ibv_open_device);
}

Test(device, a_refusal_is_logged_but_a_probe_is_not)
{
	struct ibv_qp_init_attr_ex attr = qp_attr(IBV_QPT_RC);

	start_log();
	attr.cap.max_inline_data = CRAG_MAX_INLINE + 1;
	fake.refusal = -EINVAL;
	cr_expect(!ibv_create_qp_ex(f.context, &attr) && errno == EINVAL);
	fake.refusal = -ENOMEM;
	cr_expect(!ibv_alloc_pd(f.context) && errno == ENOMEM);
	cr_assert_str_eq(end_log(), "crag: not today\n");
}

Test(device, the_log_is_rate_limited)
{
	start_log();
	for (int i = 0; i < 100; i++)
		ibv_destroy_cq(f.cq);

	int lines = count_lines(end_log());

	cr_assert(lines > 1 && lines < 40);
}

Test(device, without_a_daemon_the_list_lacks_it_and_one_line_says_why)
{
	fake_stop();
	start_log();
	for (int i = 0; i < 2; i++) {
		struct ibv_device **list = ibv_get_device_list(NULL);

		cr_expect(list && list[0] != f.context->device);
		ibv_free_device_list(list);
	}

	const char *log = end_log();

	cr_assert(strstr(log, "crag: no daemon listens") && count_lines(log) == 1);
}
