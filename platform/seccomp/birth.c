/* Making and freeing the seccomp platform's threads and spaces. */
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "platform/seccomp/seccomp.h"
#include "platform/template.h"

enum {
	CLONE_TRIES = 8
};

struct spare_channel {
	struct list link;
	struct channel_page channel;
};

static struct seccomp_thread *new_thread(struct platform_space *space)
{
	scoped_free struct seccomp_thread *thread = new_object(struct seccomp_thread);
	scoped_free struct seccomp_space *own = space ? NULL : new_object(struct seccomp_space);

	if (!thread || (!space && !own) || thread_init(&thread->base, space))
		return NULL;
	if (own) {
		list_init(&own->spare_channels);
		own->next_channel = stub_window + CHANNEL_SIZE;
		thread->base.space->private = take(own);
	}
	handoff_start(thread);
	return take(thread);
}

/* Skips the slot of the space's first thread, which a fork takes over from its parent. */
static guest_addr next_slot(struct seccomp_space *space)
{
	if (space->next_channel == space->first_channel)
		space->next_channel += CHANNEL_SIZE;
	if (space->next_channel == stub_window + STUB_WINDOW_SIZE)
		return 0;
	space->next_channel += CHANNEL_SIZE;
	return space->next_channel - CHANNEL_SIZE;
}

struct platform_thread *seccomp_create(void)
{
	struct seccomp_thread *thread = new_thread(NULL);

	if (!thread)
		return err_ptr(-ENOMEM);

	struct seccomp_space *space = space_of(thread);
	int listener_fd = template_spawn(&thread->base, &thread->channel);

	if (listener_fd < 0)
		return thread_or_error(&thread->base, listener_fd);
	space->first_channel = thread->channel.address;
	space->listener = listener_create(listener_fd);
	return thread_or_error(&thread->base, space->listener ? 0 : -ENOMEM);
}

static struct host_call map_channel_call(const struct channel_page *channel)
{
	return (struct host_call){ SYS_mmap,
				   { channel->address, CHANNEL_SIZE, PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_FIXED, channel_file, channel->offset } };
}

static struct host_call hide_channel_call(const struct channel_page *channel)
{
	return (struct host_call){ SYS_madvise, { channel->address, CHANNEL_SIZE, MADV_DONTFORK } };
}

static int prepare_sibling(struct seccomp_thread *parent, struct seccomp_thread *child)
{
	struct seccomp_space *space = space_of(parent);
	struct spare_channel *spare =
		list_first(&space->spare_channels, struct spare_channel, link);

	if (spare) {
		child->channel = spare->channel;
		child->channel_reusable = true;
		list_remove(&spare->link);
		free(spare);
		channel_reset(&child->channel);
	} else {
		guest_addr address = next_slot(space);

		if (!address || channel_create(&child->channel, address))
			return -ENOMEM;
		order_add_call(parent, map_channel_call(&child->channel), NULL);
		order_add_call(parent, hide_channel_call(&child->channel), NULL);
	}
	grant_add(child,
		  (struct host_call){ SYS_sigaltstack,
				      { child->channel.address + CHANNEL_SIGNAL_STACK } },
		  NULL);
	return 0;
}

/* At the parent's address, the child's channel needs no new signal stack. */
static int prepare_fork(struct seccomp_thread *parent, struct seccomp_thread *child)
{
	struct seccomp_space *space = space_of(child);

	space_of(parent)->has_forked = true;
	space->listener = space_of(parent)->listener;
	ref_get(&space->listener->ref);
	space->first_channel = parent->channel.address;
	if (channel_create(&child->channel, parent->channel.address))
		return -ENOMEM;
	grant_add(child, map_channel_call(&child->channel), NULL);
	grant_add(child, hide_channel_call(&child->channel), NULL);
	return 0;
}

/*
 * Grants go in order, so a child proves that the calls before its clone were made. Its own first
 * calls are answered whenever they come, at the latest by its server.
 */
static int try_clone(struct seccomp_thread *parent, struct seccomp_thread *child, bool share_space)
{
	order_add(parent, clone_step(share_space, &child->channel));
	grant_add(parent, (struct host_call){ SYS_clone, { stub_clone_flags(share_space) } }, NULL);
	parent->unborn = child;

	long claim = order_carry_out(parent, NULL);

	adopt_child(parent, claim);
	parent->unborn = NULL;
	if (child->base.pid)
		return child->base.halted ? -EAGAIN : 0;
	thread_sweep_children(&parent->base);
	/* A second try orders only the clone, so nothing before it may have been left out. */
	return claim < 0 && (claim != -EINTR || parent->all_granted) ? claim : -EAGAIN;
}

struct platform_thread *seccomp_clone(struct platform_thread *base, bool share_space)
{
	struct seccomp_thread *parent = to_seccomp(base);

	if (order_make_room(parent, 3, 0) < 0)
		return err_ptr(-EAGAIN);

	struct seccomp_thread *child = new_thread(share_space ? base->space : NULL);

	if (!child)
		return err_ptr(-ENOMEM);

	int error = share_space ? prepare_sibling(parent, child) : prepare_fork(parent, child);

	if (error)
		return thread_or_error(&child->base, error);
	if (stub_parent_death_signal())
		grant_add(child,
			  (struct host_call){ SYS_prctl,
					      { PR_SET_PDEATHSIG, stub_parent_death_signal() } },
			  NULL);
	child->required = child->grant_count;

	/* A signal, such as the cgroup freezer's, restarts a clone, and a repeat is refused. */
	error = -EINTR;
	for (int tries = 0; error == -EINTR && tries < CLONE_TRIES; tries++)
		error = try_clone(parent, child, share_space);
	child->channel_reusable |= share_space && !error;
	return thread_or_error(&child->base, error);
}

static void free_space(struct seccomp_space *space)
{
	list_for_each_safe(struct spare_channel, spare, &space->spare_channels, link) {
		channel_destroy(&spare->channel);
		free(spare);
	}
	listener_put(space->listener);
	free(space);
}

void seccomp_release_thread(struct platform_thread *base, bool last)
{
	struct seccomp_thread *thread = to_seccomp(base);
	struct spare_channel *spare =
		thread->channel_reusable && !last ? new_object(struct spare_channel) : NULL;

	grants_clear(thread);
	if (spare) {
		spare->channel = thread->channel;
		list_add(&space_of(thread)->spare_channels, &spare->link);
	} else if (last && !space_of(thread)->has_forked) {
		channel_recycle(&thread->channel);
	} else {
		channel_destroy(&thread->channel);
	}
	if (last)
		free_space(space_of(thread));
	free(thread);
}
