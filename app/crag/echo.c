/* SPDX-License-Identifier: BSD-3-Clause */
#include "echo.h"

#include <arpa/inet.h>
#include <netinet/icmp6.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/ip_icmp.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"

#include <linux/errqueue.h>

#define MAX_SIZE 9000
/* The first of traceroute's, where nothing is meant to listen. */
#define UNUSED_PORT 33434

union packet {
	struct icmphdr icmp; /* ICMPv6's echo has the same form */
	struct iphdr ip;
	uint16_t words[MAX_SIZE / 2];
	uint8_t bytes[MAX_SIZE];
};

const char *
address_format(const union crag_cm_address *address, char text[INET6_ADDRSTRLEN])
{
	if (address->any.sa_family == AF_INET6)
		return inet_ntop(AF_INET6, &address->v6.sin6_addr, text, INET6_ADDRSTRLEN);
	return inet_ntop(AF_INET, &address->v4.sin_addr, text, INET6_ADDRSTRLEN);
}

static int
set_option(const struct echo *echo, int of_ipv4, int of_ipv6, int value)
{
	bool ipv4 = echo->family == AF_INET;

	return setsockopt(echo->fd, ipv4 ? IPPROTO_IP : IPPROTO_IPV6, ipv4 ? of_ipv4 : of_ipv6,
			  &value, sizeof(value));
}

static int
connect_to(struct echo *echo, const union crag_cm_address *source,
	   const union crag_cm_address *destination, uint16_t port)
{
	union crag_cm_address from = *source, to = *destination;

	from.v4.sin_port = 0;
	to.v4.sin_port = htons(port);
	/* PROBE forbids fragments, and ignores what the kernel has learnt of the path before. */
	if (echo->fd < 0 ||
	    set_option(echo, IP_MTU_DISCOVER, IPV6_MTU_DISCOVER, IP_PMTUDISC_PROBE) ||
	    set_option(echo, IP_RECVERR, IPV6_RECVERR, true) ||
	    set_option(echo, IP_RECVFRAGSIZE, IPV6_RECVFRAGSIZE, true) ||
	    bind(echo->fd, &from.any, sizeof(from)) || connect(echo->fd, &to.any, sizeof(to))) {
		int err = -errno;

		echo_close(echo);
		return err;
	}
	return 0;
}

int
echo_open_udp(struct echo *echo, const union crag_cm_address *source,
	      const union crag_cm_address *destination, uint16_t port)
{
	*echo = (struct echo){
		.family = destination->any.sa_family, .type = SOCK_DGRAM, .udp = true};
	echo->fd = socket(echo->family, echo->type, 0);
	return connect_to(echo, source, destination, port);
}

int
echo_open(struct echo *echo, const union crag_cm_address *source,
	  const union crag_cm_address *destination)
{
	int family = destination->any.sa_family;
	int icmp = family == AF_INET ? (int)IPPROTO_ICMP : (int)IPPROTO_ICMPV6;

	*echo = (struct echo){.family = family, .type = SOCK_DGRAM};
	echo->fd = socket(family, echo->type, icmp);
	if (echo->fd < 0)
		echo->fd = socket(family, echo->type = SOCK_RAW, icmp);
	return echo->fd < 0 ? echo_open_udp(echo, source, destination, UNUSED_PORT)
			    : connect_to(echo, source, destination, 0);
}

void
echo_close(struct echo *echo)
{
	if (echo->fd >= 0)
		close(echo->fd);
	echo->fd = -1;
}

/* A request is zeros after its header. The kernel makes ICMPv6's sum itself. */
static void
send_request(struct echo *echo, unsigned int size)
{
	static union packet request;
	bool ipv4 = echo->family == AF_INET;
	uint32_t sum = 0;

	request.icmp = (struct icmphdr){.type = ipv4 ? ICMP_ECHO : ICMP6_ECHO_REQUEST,
					.un.echo = {(uint16_t)getpid(), ++echo->sequence}};
	for (size_t i = 0; i < sizeof(request.icmp) / 2; i++)
		sum += request.words[i];
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	request.icmp.checksum = ipv4 ? ~sum : 0;
	size -= (ipv4 ? sizeof(struct iphdr) : sizeof(struct ip6_hdr)) + (echo->udp ? 8 : 0);
	/* A refusal reaches the error queue, or is silence. */
	send(echo->fd, &request, size, MSG_DONTWAIT);
}

/* Whether a reply, or the request that an error quotes, belongs to the latest request. */
static bool
is_latest(const struct echo *echo, const union packet *packet, ssize_t size, bool quoted)
{
	bool raw = echo->type == SOCK_RAW, ipv4 = echo->family == AF_INET;
	size_t skip = raw && ipv4 && !quoted ? packet->ip.ihl * 4 : 0;
	struct icmphdr header;

	/* An error need not quote any of a UDP payload. */
	if (size < (ssize_t)(skip + sizeof(header)))
		return quoted;
	memcpy(&header, packet->bytes + skip, sizeof(header));
	return (quoted || header.type == (ipv4 ? ICMP_ECHOREPLY : ICMP6_ECHO_REPLY)) &&
	       header.un.echo.sequence == echo->sequence &&
	       (!raw || header.un.echo.id == (uint16_t)getpid());
}

static void
read_error(const struct echo *echo, const struct sock_extended_err *error,
	   struct echo_result *result)
{
	const union crag_cm_address *sender = (const void *)(error + 1);

	*result = (struct echo_result){ECHO_TIMEOUT, error->ee_info, "this host"};
	if (sender->any.sa_family)
		address_format(sender, result->router);
	if (error->ee_errno == EMSGSIZE)
		result->outcome = ECHO_TOO_BIG;
	else if (echo->udp && error->ee_errno == ECONNREFUSED)
		result->outcome = ECHO_REPLIED;
}

static struct echo_result
receive(const struct echo *echo, bool error)
{
	static union packet packet;
	_Alignas(struct cmsghdr) char control[256];
	struct msghdr message = {.msg_iov = &(struct iovec){&packet, sizeof(packet)},
				 .msg_iovlen = 1,
				 .msg_control = control,
				 .msg_controllen = sizeof(control)};
	ssize_t size = recvmsg(echo->fd, &message, MSG_DONTWAIT | (error ? MSG_ERRQUEUE : 0));
	struct echo_result result = {.outcome = ECHO_TIMEOUT};

	if (size < 0 || !is_latest(echo, &packet, size, error))
		return result;
	result.outcome = error ? ECHO_TIMEOUT : ECHO_REPLIED;
	/* Only one kind was asked for on each queue. */
	for (struct cmsghdr *each = CMSG_FIRSTHDR(&message); each;
	     each = CMSG_NXTHDR(&message, each)) {
		if (each->cmsg_type == (echo->family == AF_INET ? IP_RECVERR : IPV6_RECVERR)) {
			read_error(echo, (void *)CMSG_DATA(each), &result);
		} else if (!error) {
			result.outcome = ECHO_FRAGMENTED;
			memcpy(&result.mtu, CMSG_DATA(each), sizeof(result.mtu));
		}
	}
	return result;
}

struct echo_result
echo_request(struct echo *echo, unsigned int size, double seconds)
{
	struct echo_result result = {.outcome = ECHO_TIMEOUT};
	struct pollfd answer = {echo->fd, POLLIN, 0};
	double deadline = clock_seconds() + seconds;

	send_request(echo, size);
	while (result.outcome == ECHO_TIMEOUT && clock_seconds() < deadline &&
	       poll(&answer, 1, clock_ms_until(deadline)) > 0) {
		result = receive(echo, answer.revents & POLLERR);
		/* An error that is pending would fail the next send. */
		getsockopt(echo->fd, SOL_SOCKET, SO_ERROR, &(int){0}, &(socklen_t){sizeof(int)});
	}
	return result;
}
