/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC domains. Clients that open the same file share one. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/objects/private.h"

struct crag_domain {
	LIST_ENTRY(crag_domain) link;
	unsigned int openers;
	int file; /* keeps the inode's number from being reused; or -1 */
	struct statx identity;
};

static struct crag_domain *
find_domain(struct crag_device *device, const struct statx *file)
{
	struct crag_domain *domain;

	LIST_FOREACH(domain, &device->objects->domains, link)
		if (domain->file >= 0 && domain->identity.stx_ino == file->stx_ino &&
		    domain->identity.stx_dev_major == file->stx_dev_major &&
		    domain->identity.stx_dev_minor == file->stx_dev_minor)
			break;
	return domain;
}

/*
 * Holds the inode alone. The open file itself could be a lock, the end of a pipe, or the client's
 * own connection, whose end the daemon would then never see.
 */
static int
pin(int file)
{
	char link[32];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", file);

	int fd = open(link, O_PATH | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static int
make_domain(struct crag_client_request *request, const struct statx *file,
	    struct crag_domain **made)
{
	const struct crag_fds *fds = request->fds;
	int fd = fds->count ? pin(fds->fd[fds->count - 1]) : -1;

	if (fds->count && fd < 0)
		return crag_refuse(request, fd,
				   "the daemon cannot keep the XRC domain's file (%s): raise its "
				   "limit of open files",
				   strerror(-fd));

	struct crag_domain *domain = *made = malloc(sizeof(*domain));

	if (!domain) {
		if (fd >= 0)
			close(fd);
		return -ENOMEM;
	}
	*domain = (struct crag_domain){.file = fd, .identity = *file};
	LIST_INSERT_HEAD(&request->device->objects->domains, domain, link);
	return 0;
}

int
crag_on_open_xrcd(struct crag_client_request *request)
{
	const struct crag_xrcd_request *body = request->body;
	struct crag_fds *fds = request->fds;
	struct crag_domain *domain = NULL;
	struct statx file = {0};

	/* Anyone who can see a file's name can open it with O_PATH. */
	if (fds->count && (fcntl(fds->fd[fds->count - 1], F_GETFL) & O_PATH))
		return crag_refuse(
			request, -EBADF,
			"an XRC domain needs a file that is really open: leave out O_PATH");
	if (fds->count) {
		if (statx(fds->fd[fds->count - 1], "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
			  STATX_INO, &file))
			return -errno;
		domain = find_domain(request->device, &file);
	}
	if (!domain && !(body->oflags & O_CREAT))
		return crag_refuse(request, fds->count ? -EAGAIN : -EINVAL,
				   "there is no such XRC domain yet: open it with O_CREAT");
	if (domain && (body->oflags & O_EXCL))
		return crag_refuse(request, -EINVAL,
				   "the file has an XRC domain already: open it without O_EXCL");

	struct crag_xrcd_object *xrcd = crag_object_create(request, CRAG_KIND_XRCD);

	if (!xrcd)
		return -ENOMEM;

	int err = domain ? 0 : make_domain(request, &file, &domain);

	if (err)
		return crag_object_free(&xrcd->object, err);
	domain->openers++;
	xrcd->domain = domain;
	((struct crag_handle_reply *)request->reply)->handle = xrcd->object.handle;
	return 0;
}

static void
release_xrcd(struct crag_object *object)
{
	struct crag_domain *domain = ((struct crag_xrcd_object *)object)->domain;

	if (!domain || --domain->openers)
		return;
	LIST_REMOVE(domain, link);
	if (domain->file >= 0)
		crag_closer_add(object->client->account->closer, domain->file);
	free(domain);
}

static CRAG_LAYOUT(crag_xrcd_object, CRAG_PART(crag_xrcd_object, object, crag_object),
		   CRAG_LINK(crag_xrcd_object, domain));

static CRAG_LAYOUT(crag_domain, CRAG_LINK(crag_domain, link), CRAG_FILE(crag_domain, file));

void
crag_domains_carry(struct crag_image *image, struct crag_objects *objects)
{
	CRAG_CARRY_FOREACH(domain, image, crag_domain, LIST_FIRST(&objects->domains), link.le_next)
		;
}

const struct crag_object_type crag_xrcd_type = {
	.name = "XRC domain",
	.key = "xrcd",
	.limit = CRAG_MAX_XRCD,
	.layout = &crag_xrcd_object_layout,
	.release = release_xrcd,
};
