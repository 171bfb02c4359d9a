/*
 * The mappings are a red-black tree in order of address. Each node also knows the free gap just
 * below it and the largest gap in its subtree, so finding room takes logarithmic time as well.
 *
 * The tree's macros refresh only the nodes that they rotate or relink. That is enough because a
 * node's gap is zero while it enters or leaves, and so cannot matter to its ancestors.
 */
#include "sentry/mm/table.h"

#include "sentry/fs/file.h"

static size_t largest_gap(const struct vma *vma)
{
	return vma ? vma->largest_gap : 0;
}

static void refresh_largest_gap(struct vma *vma)
{
	size_t below = max(largest_gap(RB_LEFT(vma, node)), largest_gap(RB_RIGHT(vma, node)));

	vma->largest_gap = max(vma->gap, below);
}

static int compare_starts(const struct vma *a, const struct vma *b)
{
	return a->start < b->start ? -1 : a->start > b->start;
}

#undef RB_AUGMENT
#define RB_AUGMENT(vma) refresh_largest_gap(vma)
RB_GENERATE_INTERNAL(vma_tree, vma, node, compare_starts, __attribute__((unused)) static)

struct vma *vma_next(struct vma *vma)
{
	return RB_NEXT(vma_tree, NULL, vma);
}

struct vma *vma_previous(struct vma *vma)
{
	return RB_PREV(vma_tree, NULL, vma);
}

struct vma *mm_find_from(struct mm *mm, guest_addr address)
{
	struct vma *found = mm->last_found;

	if (found && found->start <= address && address < found->end)
		return found;
	found = NULL;
	for (struct vma *vma = RB_ROOT(&mm->vmas); vma;) {
		if (address >= vma->end) {
			vma = RB_RIGHT(vma, node);
			continue;
		}
		found = vma;
		if (address >= vma->start)
			break;
		vma = RB_LEFT(vma, node);
	}
	mm->last_found = found;
	return found;
}

struct vma *mm_find(struct mm *mm, guest_addr address)
{
	struct vma *vma = mm_find_from(mm, address);

	return vma && vma->start <= address ? vma : NULL;
}

bool table_is_free(struct mm *mm, guest_addr start, guest_addr end)
{
	const struct vma *vma = mm_find_from(mm, start);

	return !vma || vma->start >= end;
}

/* Where the gap below a mapping ends. */
static guest_addr gap_end(const struct vma *vma)
{
	return vma->flags & VMA_GROWS_DOWN ? vma->start - min(vma->start, STACK_GUARD_GAP)
					   : vma->start;
}

static void set_gap(struct vma *vma, size_t gap)
{
	if (!vma || vma->gap == gap)
		return;
	vma->gap = gap;
	for (; vma; vma = RB_PARENT(vma, node))
		refresh_largest_gap(vma);
}

static void measure_gap(struct vma *vma)
{
	if (!vma)
		return;

	const struct vma *previous = vma_previous(vma);
	guest_addr start = previous ? previous->end : 0;

	set_gap(vma, max(gap_end(vma), start) - start);
}

/* The subtree is known to have such a gap. */
static struct vma *highest_with_gap(struct vma *vma, size_t length)
{
	for (;;) {
		if (largest_gap(RB_RIGHT(vma, node)) >= length)
			vma = RB_RIGHT(vma, node);
		else if (vma->gap >= length || !RB_LEFT(vma, node))
			return vma;
		else
			vma = RB_LEFT(vma, node);
	}
}

static struct vma *previous_with_gap(struct vma *vma, size_t length)
{
	do {
		struct vma *left = RB_LEFT(vma, node), *parent;

		if (left && left->largest_gap >= length)
			return highest_with_gap(left, length);
		while ((parent = RB_PARENT(vma, node)) && RB_LEFT(parent, node) == vma)
			vma = parent;
		vma = parent;
	} while (vma && vma->gap < length);
	return vma;
}

guest_addr table_find_gap(struct mm *mm, size_t length, guest_addr low, guest_addr high)
{
	struct vma *above = mm_find_from(mm, high);
	struct vma *below = above ? vma_previous(above) : RB_MAX(vma_tree, &mm->vmas);
	guest_addr end = above ? min(high, gap_end(above)) : high;

	if (below && (end < below->end || end - below->end < length)) {
		above = below->gap >= length ? below : previous_with_gap(below, length);
		end = above ? gap_end(above) : 0;
	}
	return end >= low && end - low >= length ? end - length : 0;
}

/* `sign` is 1 or -1. */
static void account(struct mm *mm, const struct vma *vma, long sign)
{
	struct mm_usage *usage = &mm->usage;
	size_t change = sign * vma_length(vma);

	if (vma->flags & VMA_LOCKED)
		usage->locked += change;
	if ((vma->flags & (VMA_SHARED | VMA_NEVER_WRITE)) == VMA_SHARED && vma->prot)
		usage->shared += change;
	if (vma->flags & VMA_UNCOUNTED)
		return;
	usage->total += change;
	usage->peak = max(usage->peak, usage->total);
	if (vma->flags & VMA_GROWS_DOWN)
		usage->stack += change;
	else if (vma_is_data(vma->prot, vma->flags))
		usage->data += change;
	else if ((vma->prot & (PROT_EXEC | PROT_WRITE)) == PROT_EXEC)
		usage->code += change;
}

static void hold_backing(const struct vma *vma)
{
	if (vma->file)
		file_get(vma->file)->inode->shared_writers += vma_may_write_backing(vma);
	if (vma->memory) {
		vma->memory->mappings++;
		vma->memory->mappings_changed(vma->memory, true);
	}
}

static void drop_backing(const struct vma *vma)
{
	if (vma->file) {
		vma->file->inode->shared_writers -= vma_may_write_backing(vma);
		file_put(vma->file);
	}
	if (vma->memory) {
		vma->memory->mappings--;
		vma->memory->mappings_changed(vma->memory, false);
	}
}

struct vma *vma_new(const struct vma *shape)
{
	struct vma *vma = malloc(sizeof(*vma));

	if (vma)
		*vma = *shape;
	return vma;
}

void table_insert(struct mm *mm, struct vma *vma)
{
	vma->gap = vma->largest_gap = 0;
	RB_INSERT(vma_tree, &mm->vmas, vma);
	mm->vma_count++;
	measure_gap(vma);
	measure_gap(vma_next(vma));
	account(mm, vma, 1);
	hold_backing(vma);
}

static void delete_vma(struct mm *mm, struct vma *vma)
{
	struct vma *next = vma_next(vma);

	/* The next node may be moved into this one's place. */
	set_gap(vma, 0);
	set_gap(next, 0);
	RB_REMOVE(vma_tree, &mm->vmas, vma);
	mm->vma_count--;
	mm->last_found = NULL;
	measure_gap(next);
	account(mm, vma, -1);
	drop_backing(vma);
	free(vma);
}

static void set_end(struct mm *mm, struct vma *vma, guest_addr end)
{
	account(mm, vma, -1);
	vma->end = end;
	account(mm, vma, 1);
	measure_gap(vma_next(vma));
}

static struct vma *crossing(struct mm *mm, guest_addr address)
{
	struct vma *vma = mm_find(mm, address);

	return vma && vma->start < address ? vma : NULL;
}

static int split_at(struct mm *mm, guest_addr address)
{
	struct vma *vma = crossing(mm, address);

	if (!vma)
		return 0;

	struct vma shape = vma_tail(vma, address);
	struct vma *tail = vma_new(&shape);

	if (!tail)
		return -ENOMEM;
	set_end(mm, vma, address);
	table_insert(mm, tail);
	return 0;
}

int table_isolate(struct mm *mm, guest_addr start, guest_addr end)
{
	size_t splits = !!crossing(mm, start) + !!crossing(mm, end);

	/* One split past the limit lets a mapping lose an end even then. */
	if (splits && mm->vma_count + splits > MM_MAPPINGS_MAX + 1)
		return -ENOMEM;
	return splits ? split_at(mm, start) ?: split_at(mm, end) : 0;
}

void table_remove(struct mm *mm, guest_addr start, guest_addr end)
{
	struct vma *next;

	for (struct vma *vma = mm_find_from(mm, start); vma && vma->start < end; vma = next) {
		next = vma_next(vma);
		delete_vma(mm, vma);
	}
}

void table_set(struct mm *mm, struct vma *vma, int prot, unsigned flags)
{
	account(mm, vma, -1);
	vma->prot = prot;
	vma->flags = flags;
	account(mm, vma, 1);
}

static bool continues(const struct vma *first, const struct vma *second)
{
	return first->end == second->start && first->prot == second->prot &&
	       !((first->flags ^ second->flags) & ~VMA_HIDES_PATCHES) &&
	       first->file == second->file && first->memory == second->memory &&
	       (vma_is_anonymous(first) || first->offset + vma_length(first) == second->offset);
}

void table_merge(struct mm *mm, guest_addr start, guest_addr end)
{
	struct vma *vma = mm_find_from(mm, start ? start - 1 : 0), *next;

	while (vma && vma->end <= end && (next = vma_next(vma))) {
		if (continues(vma, next)) {
			guest_addr joined_end = next->end;

			vma->flags |= next->flags;
			delete_vma(mm, next);
			set_end(mm, vma, joined_end);
		} else {
			vma = next;
		}
	}
}

int table_change_flags(struct mm *mm, guest_addr start, guest_addr end, unsigned clear,
		       unsigned set)
{
	int error = table_isolate(mm, start, end);

	if (!error)
		mm_for_each_in(vma, mm, start, end)
			table_set(mm, vma, vma->prot, (vma->flags & ~clear) | set);
	table_merge(mm, start, end);
	return error;
}
