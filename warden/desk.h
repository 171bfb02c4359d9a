/*
 * Where the clerk keeps its key, and where `picket approvals` finds its questions.
 *
 * Each open question is a SOCK_SEQPACKET socket in the approvals directory, named by its id. A
 * caller is sent one line that describes it, and may reply with one byte, an enum answer. That must
 * come with a descriptor of a directory, which nothing in a sandbox can hold or send.
 */
#pragma once

#include <sys/un.h>

#include "base/compiler.h"

enum answer {
	ANSWER_NONE,
	ANSWER_NO = 'n',
	ANSWER_ONCE = 'o',
	ANSWER_ALWAYS = 'a',
};

/* Of "no", "once" or "always"; ANSWER_NONE for any other word. */
enum answer answer_from_word(const char *word);

/* $XDG_STATE_HOME/picket or its default, which no guest may see into. NULL on failure. */
const char *desk_directory(void);
/* Makes the approvals directory if need be. Gives a descriptor, or -1 and a failure. */
int desk_open_approvals(void);
/* Short, however long the directory's own path is. */
struct sockaddr_un desk_address(int approvals, const char *id);
