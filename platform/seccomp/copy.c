/* Copies that go through the channel, and so cost the sentry no host call. */
#include <string.h>

#include "platform/seccomp/seccomp.h"

void inputs_accept(struct seccomp_thread *thread)
{
	const struct channel *shared = thread->channel.shared;
	unsigned count = min_t(unsigned, READ_ONCE(shared->input_count), STUB_INPUTS_MAX);

	for (unsigned i = 0; i < count; i++) {
		struct stub_input input = {
			READ_ONCE(shared->inputs[i].address),
			READ_ONCE(shared->inputs[i].offset),
			READ_ONCE(shared->inputs[i].length),
		};
		size_t end = (size_t)input.offset + input.length;

		if (end > CHANNEL_DATA_SIZE)
			return;
		thread->inputs[thread->input_count++] = input;
		thread->data_used = max(thread->data_used, end);
	}
}

size_t seccomp_read_ahead(struct platform_thread *base, void *to, guest_addr from, size_t size)
{
	struct seccomp_thread *thread = to_seccomp(base);

	for (unsigned i = 0; i < thread->input_count; i++) {
		const struct stub_input *input = &thread->inputs[i];
		uint64_t skip = from - input->address;

		if (skip >= input->length)
			continue;
		size = min(size, input->length - skip);
		memcpy(to, &thread->channel.shared->data[input->offset + skip], size);
		return size;
	}
	return 0;
}

static bool overlaps(guest_addr a, size_t a_size, guest_addr b, size_t b_size)
{
	return a - b < b_size || b - a < a_size;
}

static void drop_stale_inputs(struct seccomp_thread *thread, guest_addr start, size_t size)
{
	for (unsigned i = 0; i < thread->input_count; i++)
		if (overlaps(start, size, thread->inputs[i].address, thread->inputs[i].length))
			thread->inputs[i].length = 0;
}

/* A listing of a directory, say, arrives in many small pieces. */
static bool extend_last_write(struct seccomp_thread *thread, guest_addr to, size_t size)
{
	if (!thread->late_write_count)
		return false;

	struct late_write *last = &thread->late_writes[thread->late_write_count - 1];

	if (last->step + 1 != thread->step_count || last->address + last->length != to ||
	    last->offset + last->length != thread->data_used)
		return false;
	last->length += size;
	thread->channel.shared->steps[last->step].arguments[2] = last->length;
	return true;
}

bool seccomp_write_later(struct platform_thread *base, guest_addr to, const void *from, size_t size)
{
	struct seccomp_thread *thread = to_seccomp(base);
	size_t offset = thread->data_used;

	if (base->halted || size > STUB_COPY_MAX || offset + size > CHANNEL_DATA_SIZE)
		return false;
	if (!extend_last_write(thread, to, size)) {
		if (thread->step_count == STUB_STEPS_MAX)
			return false;
		thread->late_writes[thread->late_write_count++] =
			(struct late_write){ to, offset, size, thread->step_count };
		order_add(thread,
			  (struct stub_step){ STEP_COPY_OUT, .arguments = { to, offset, size } });
	}
	memcpy(&thread->channel.shared->data[offset], from, size);
	thread->data_used += size;
	drop_stale_inputs(thread, to, size);
	return true;
}

static void write_now(struct seccomp_thread *thread)
{
	struct channel *shared = thread->channel.shared;

	for (unsigned i = 0; i < thread->late_write_count; i++) {
		const struct late_write *write = &thread->late_writes[i];

		platform_space_write(thread->base.space, write->address,
				     &shared->data[write->offset], write->length);
		shared->steps[write->step].kind = STEP_NOTHING;
	}
	thread->late_write_count = 0;
}

void seccomp_before_copy(struct platform_thread *base, guest_addr start, size_t size, bool write)
{
	struct seccomp_thread *thread = to_seccomp(base);

	for (unsigned i = 0; i < thread->late_write_count; i++)
		if (overlaps(start, size, thread->late_writes[i].address,
			     thread->late_writes[i].length))
			write_now(thread);
	if (write)
		drop_stale_inputs(thread, start, size);
}
