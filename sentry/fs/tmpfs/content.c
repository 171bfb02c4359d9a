/*
 * The bytes of a tmpfs file.
 *
 * A file starts in the sentry's heap, where I/O is one copy and no descriptor is spent. It moves to
 * a host memfd, for good, when it is mapped, grows large or gets a hole in its middle. Nothing
 * blocks while it uses the bytes in the heap; `writing` orders whatever changes a file.
 */
#include <string.h>
#include <sys/syscall.h>

#include "base/lock.h"
#include "base/log.h"
#include "sentry/fs/tmpfs/node.h"
#include "sentry/task/with_mutex.h"

#define HEAP_FILE_MAX (256UL << 10)
/* With this much in the heap, only files of a few pages stay there. */
#define HEAP_TOTAL_MAX (64UL << 20)
#define CROWDED_HEAP_FILE_MAX (16UL << 10)
/* Once descriptors run short, the rest are saved for files that cannot do without. */
#define LAST_RESORT_HEAP_FILE_MAX (16UL << 20)
#define WRITE_SEALS (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)

static size_t heap_total;
/* Every guest's files share the sentry's descriptors, so tmpfs leaves half of them to the rest. */
static size_t memfd_count, memfd_limit;

/* The jail forbids the question later. */
__attribute__((constructor)) static void find_memfd_limit(void)
{
	memfd_limit = sysconf(_SC_OPEN_MAX) / 2;
}

static uint64_t pages_spanned(uint64_t start, uint64_t end)
{
	return (align_up(end, PAGE_SIZE) - align_down(start, PAGE_SIZE)) / PAGE_SIZE;
}

static uint64_t pages_held(const struct tmpfs_node *node)
{
	return node->inode.attr.blocks / SECTORS_PER_PAGE;
}

static uint64_t pages_left(const struct tmpfs_node *node)
{
	return tmpfs_pages_left(tmpfs_of(node));
}

/* Mappings could fill `mapped` pages more than the file holds. */
static void set_pages(struct tmpfs_node *node, uint64_t held, uint64_t mapped)
{
	struct tmpfs *tmpfs = tmpfs_of(node);

	tmpfs->pages.used += held - pages_held(node);
	if (!node->memfd)
		tmpfs->heap_pages += held - pages_held(node);
	tmpfs->mapped_pages += mapped - node->mapped_pages;
	node->inode.attr.blocks = held * SECTORS_PER_PAGE;
	node->mapped_pages = mapped;
	tmpfs_balance(tmpfs);
}

void tmpfs_recount(struct tmpfs_node *node)
{
	/* No file can take more, and so the sum cannot wrap. */
	uint64_t most = node->mapped ? min_t(uint64_t, tmpfs_of(node)->pages.limit, UINT32_MAX) : 0;
	struct stat status;

	if (!node->memfd)
		set_pages(node, pages_spanned(0, node->length), 0);
	else if (syscall(SYS_fstat, node->memfd->number, &status) == 0)
		set_pages(node, status.st_blocks / SECTORS_PER_PAGE,
			  min(pages_spanned(0, status.st_size), most));
}

static void free_heap(struct tmpfs_node *node)
{
	heap_total -= node->capacity;
	free(take(node->bytes));
	node->length = node->capacity = 0;
}

void tmpfs_release_content(struct tmpfs_node *node)
{
	/* A stub that is on its way out may map the file still, and would keep the pool full. */
	if (node->mapped && tmpfs_of(node)->pool.ballast && ftruncate(node->memfd->number, 0))
		log_debug("cannot empty a tmpfs file");
	set_pages(node, 0, 0);
	free_heap(node);
	memfd_count -= !!node->memfd;
	host_fd_put(node->memfd);
}

static int fill_from_heap(const struct tmpfs_node *node, int fd)
{
	off_t size = node->inode.attr.size;

	if ((node->length && pwrite(fd, node->bytes, node->length, 0) != (ssize_t)node->length) ||
	    (size > (off_t)node->length && ftruncate(fd, size) != 0))
		return -ENOSPC;
	return 0;
}

/* May block. */
static int move_to_memfd(struct tmpfs_node *node)
{
	if (node->memfd)
		return 0;

	scoped_close int fd =
		memfd_count < memfd_limit ? tmpfs_new_host_file(tmpfs_of(node)) : -ENOSPC;

	if (node->memfd || fd < 0)
		return node->memfd ? 0 : fd;
	/* In a full pool, the room that the bytes need is what the ballast gives up. */
	set_pages(node, 0, 0);

	int error = fill_from_heap(node, fd);

	if (error)
		close(take_fd(&fd));
	else if (!(node->memfd = host_fd_adopt(take_fd(&fd))))
		error = -ENOMEM;
	if (!error) {
		memfd_count++;
		free_heap(node);
	}
	tmpfs_recount(node);
	return error;
}

static ssize_t read_heap(const struct tmpfs_node *node, struct file_io *io, size_t size)
{
	if ((size_t)io->offset < node->length)
		return guest_iov_write(io->iov, node->bytes + io->offset,
				       min(size, node->length - io->offset));
	size = min(size, BOUNCE_SIZE);
	return guest_iov_write(io->iov, memset(guest_iov_staging(io->iov), 0, size), size);
}

static ssize_t read_memfd(const struct tmpfs_node *node, struct file_io *io, size_t size)
{
	char *buffer = guest_iov_staging(io->iov);
	int fd = node->memfd->number;
	ssize_t got = unlocked_host_call(pread(fd, buffer, min(size, BOUNCE_SIZE), io->offset));

	return got <= 0 ? got : guest_iov_write(io->iov, buffer, got);
}

static ssize_t tmpfs_read(struct task *task, struct file *file, struct file_io *io)
{
	const struct tmpfs_node *node = tmpfs_node_of(file->inode);
	ssize_t done = 0;

	while (io->iov->left && io->offset < file->inode->attr.size) {
		size_t size = min_t(size_t, io->iov->left, file->inode->attr.size - io->offset);
		ssize_t moved =
			node->memfd ? read_memfd(node, io, size) : read_heap(node, io, size);

		if (moved <= 0)
			return done ?: moved;
		io->offset += moved;
		done += moved;
	}
	return done;
}

static size_t heap_file_limit(void)
{
	if (memfd_count >= memfd_limit / 2)
		return LAST_RESORT_HEAP_FILE_MAX;
	return heap_total < HEAP_TOTAL_MAX ? HEAP_FILE_MAX : CROWDED_HEAP_FILE_MAX;
}

static bool fits_in_heap(const struct tmpfs_node *node, size_t start, size_t end)
{
	return !node->memfd && align_down(start, PAGE_SIZE) <= align_up(node->length, PAGE_SIZE) &&
	       end <= heap_file_limit();
}

static int reserve_heap(struct tmpfs_node *node, size_t size)
{
	if (size <= node->capacity)
		return 0;

	size_t capacity = max(size, min(node->capacity * 2, heap_file_limit()));
	char *bytes = realloc(node->bytes, capacity);

	if (!bytes)
		return -ENOMEM;
	heap_total += capacity - node->capacity;
	node->bytes = bytes;
	node->capacity = capacity;
	return 0;
}

static ssize_t write_heap(struct tmpfs_node *node, struct file_io *io)
{
	size_t start = io->offset;
	size_t allowed =
		(pages_held(node) + min(pages_left(node), HEAP_FILE_MAX / PAGE_SIZE)) * PAGE_SIZE;
	size_t end = min(start + io->iov->left, allowed);

	if (end <= start)
		return -ENOSPC;
	if (reserve_heap(node, end))
		return -ENOMEM;
	if (start > node->length)
		memset(node->bytes + node->length, 0, start - node->length);

	ssize_t moved = guest_iov_read(io->iov, node->bytes + start, end - start);

	if (moved > 0)
		node->length = max(node->length, start + moved);
	tmpfs_recount(node);
	return moved;
}

static int punch_memfd(struct tmpfs_node *node, off_t offset, off_t length)
{
	int fd = node->memfd->number;

	return unlocked_host_call(
		fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, length));
}

/*
 * Only the host knows whether a page is there already. So when the file system is full a write is
 * tried a page at a time, and taken back if it made the file grow.
 */
static ssize_t write_memfd(struct tmpfs_node *node, struct file_io *io)
{
	char *buffer = guest_iov_staging(io->iov);
	int fd = node->memfd->number;
	uint64_t pages = min(pages_left(node), BOUNCE_SIZE / PAGE_SIZE);
	off_t page = align_down(io->offset, PAGE_SIZE);
	/* A page that holds data is never taken back, whatever a mapping fills meanwhile. */
	bool on_trial = !pages && lseek(fd, page, SEEK_DATA) != page;

	/* Or what a mapping has filled since the last count would pass for this write's growth. */
	if (on_trial)
		tmpfs_recount(node);

	uint64_t held = pages_held(node);
	ssize_t size =
		guest_iov_read(io->iov, buffer, (pages ?: 1) * PAGE_SIZE - io->offset % PAGE_SIZE);

	if (size < 0)
		return size;

	ssize_t moved = unlocked_host_call(pwrite(fd, buffer, size, io->offset));

	tmpfs_recount(node);
	if (on_trial && pages_held(node) > held) {
		punch_memfd(node, page, PAGE_SIZE);
		moved = host_result(ftruncate(fd, node->inode.attr.size)) ?: -ENOSPC;
		tmpfs_recount(node);
	}
	guest_iov_revert(io->iov, size - max(moved, 0L));
	return moved;
}

static ssize_t write_locked(struct tmpfs_node *node, struct file_io *io)
{
	struct inode *inode = &node->inode;
	ssize_t done = 0, moved = 0;
	off_t end;

	if (io->append)
		io->offset = inode->attr.size;
	if (add_overflows(io->offset, io->iov->left, &end))
		return -EFBIG;
	if (inode->seals & WRITE_SEALS || (inode->seals & F_SEAL_GROW && end > inode->attr.size))
		return -EPERM;

	int error = fits_in_heap(node, io->offset, end) ? 0 : move_to_memfd(node);

	if (error)
		return error;
	if (node->memfd && inode->shared_writers)
		tmpfs_recount(node);
	while (io->iov->left &&
	       (moved = node->memfd ? write_memfd(node, io) : write_heap(node, io)) > 0) {
		io->offset += moved;
		inode->attr.size = max(inode->attr.size, io->offset);
		done += moved;
	}
	if (done)
		inode_touch(inode);
	return done ?: moved;
}

static ssize_t tmpfs_write(struct task *task, struct file *file, struct file_io *io)
{
	struct tmpfs_node *node = tmpfs_node_of(file->inode);

	return io->iov->left ? with_mutex(task, &node->writing, write_locked(node, io)) : 0;
}

static int resize_locked(struct tmpfs_node *node, off_t size)
{
	const struct inode *inode = &node->inode;
	int error = 0;

	if ((size < inode->attr.size && inode->seals & F_SEAL_SHRINK) ||
	    (size > inode->attr.size && inode->seals & F_SEAL_GROW))
		return -EPERM;
	if (node->memfd)
		error = unlocked_host_call(ftruncate(node->memfd->number, size));
	else if (!size)
		free_heap(node);
	node->length = min_t(size_t, node->length, size);
	tmpfs_recount(node);
	return error;
}

int tmpfs_resize(struct task *task, struct tmpfs_node *node, off_t size)
{
	return with_mutex(task, &node->writing, resize_locked(node, size));
}

/* The pages that the file holds might all be in the range, so this errs on the side of trying. */
static bool may_have_room(const struct tmpfs_node *node, off_t start, off_t end)
{
	uint64_t wanted = pages_spanned(start, end);
	off_t size = node->inode.attr.size;
	uint64_t inside = start < size ? pages_spanned(start, min(end, size)) : 0;

	return wanted - min(inside, pages_held(node)) <= pages_left(node);
}

static int allocate_locked(struct tmpfs_node *node, int mode, off_t offset, off_t length)
{
	struct inode *inode = &node->inode;
	bool punches = mode & FALLOC_FL_PUNCH_HOLE;
	off_t end = offset + length;

	if (punches ? inode->seals & WRITE_SEALS
		    : inode->seals & F_SEAL_GROW && end > inode->attr.size)
		return -EPERM;
	tmpfs_recount(node);
	if (!punches && !may_have_room(node, offset, end))
		return -ENOSPC;

	int error =
		move_to_memfd(node)
			?: unlocked_host_call(fallocate(node->memfd->number, mode, offset, length));

	tmpfs_recount(node);
	if (error)
		return error;
	if (!(mode & FALLOC_FL_KEEP_SIZE))
		inode->attr.size = max(inode->attr.size, end);
	inode_touch(inode);
	return 0;
}

static int tmpfs_allocate(struct task *task, struct file *file, int mode, off_t offset,
			  off_t length)
{
	struct tmpfs_node *node = tmpfs_node_of(file->inode);

	if (mode & ~(FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE))
		return -EOPNOTSUPP;
	return with_mutex(task, &node->writing, allocate_locked(node, mode, offset, length));
}

static off_t tmpfs_seek(struct task *task, struct file *file, off_t offset, int whence)
{
	const struct tmpfs_node *node = tmpfs_node_of(file->inode);
	off_t size = file->inode->attr.size;
	off_t hole = min_t(off_t, align_up(node->length, PAGE_SIZE), size);

	if (whence != SEEK_DATA && whence != SEEK_HOLE)
		return file_seek_by_size(task, file, offset, whence);
	if (node->memfd)
		return host_result(lseek(node->memfd->number, offset, whence));
	if (offset < 0 || offset >= (whence == SEEK_DATA ? hole : size))
		return -ENXIO;
	return whence == SEEK_DATA ? offset : max(offset, hole);
}

static struct host_fd *tmpfs_map(struct task *task, struct file *file, bool shared)
{
	struct tmpfs_node *node = tmpfs_node_of(file->inode);

	if (move_to_memfd(node))
		return err_ptr(-ENOMEM);
	if (!node->mapped) {
		node->mapped = true;
		tmpfs_recount(node);
	}
	return host_fd_get(node->memfd);
}

static struct host_fd *tmpfs_host_fd(struct file *file)
{
	struct host_fd *memfd = tmpfs_node_of(file->inode)->memfd;

	return memfd ? host_fd_get(memfd) : NULL;
}

const struct file_ops tmpfs_file_ops = {
	.seekable = true,
	.foreseeable = true,
	.read = tmpfs_read,
	.write = tmpfs_write,
	.seek = tmpfs_seek,
	.allocate = tmpfs_allocate,
	.map = tmpfs_map,
	.host_fd = tmpfs_host_fd,
	.fcntl = tmpfs_fcntl,
};
