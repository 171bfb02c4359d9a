/* Intrusive circular lists. A link that is on no list points to itself. */
#pragma once

#include "base/compiler.h"

struct list {
	struct list *next, *prev;
};

#define LIST_EMPTY_INIT(name)    \
	{                        \
		&(name), &(name) \
	}
#define DEFINE_LIST(name) struct list name = LIST_EMPTY_INIT(name)

static inline void list_init(struct list *list)
{
	list->next = list->prev = list;
}

static inline bool list_empty(const struct list *list)
{
	return list->next == list;
}

/* Puts `link` straight after `position`, which for a list's head means first. */
static inline void list_add(struct list *position, struct list *link)
{
	link->prev = position;
	link->next = position->next;
	position->next->prev = link;
	position->next = link;
}

static inline void list_append(struct list *list, struct list *link)
{
	list_add(list->prev, link);
}

/* Harmless on a link that is on no list. */
static inline void list_remove(struct list *link)
{
	link->prev->next = link->next;
	link->next->prev = link->prev;
	list_init(link);
}

/* Moves everything on `from` to the end of `list`. */
static inline void list_splice(struct list *list, struct list *from)
{
	if (list_empty(from))
		return;
	from->next->prev = list->prev;
	list->prev->next = from->next;
	from->prev->next = list;
	list->prev = from->prev;
	list_init(from);
}

static inline void *list_entry_or_null(const struct list *list, struct list *link, size_t offset)
{
	return link == list ? NULL : (char *)link - offset;
}

/* These give NULL past either end. */
#define list_first(list, type, member) \
	((type *)list_entry_or_null(list, (list)->next, offsetof(type, member)))
#define list_last(list, type, member) \
	((type *)list_entry_or_null(list, (list)->prev, offsetof(type, member)))
#define list_next(list, item, member)                                \
	((typeof(item))list_entry_or_null(list, (item)->member.next, \
					  offsetof(typeof(*(item)), member)))

/* Declares `item` as a `type *`. */
#define list_for_each(type, item, list, member)                 \
	for (type *item = list_first(list, type, member); item; \
	     item = list_next(list, item, member))

/* The body may remove or free `item`, but no other entry. */
#define list_for_each_safe(type, item, list, member)                    \
	for (type *item = list_first(list, type, member), *item##_next; \
	     item && (item##_next = list_next(list, item, member), true); item = item##_next)
