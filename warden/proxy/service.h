/*
 * The warden's answers to the gofer. Each request is served on a thread of its own, which may
 *block:
 *
 *	WARDEN_SERVICE(WARDEN_ASK, serve_question);
 */
#pragma once

#include "warden/protocol.h"

struct warden_request {
	int fd; /* a blocking stream socket for the answer, closed afterwards */
	size_t size;
	_Alignas(uint64_t) char payload[]; /* hostile; a NUL follows it */
};

struct warden_service {
	enum warden_request_kind kind;
	void (*serve)(struct warden_request *request);
};

#define WARDEN_SERVICE(kind, serve)                        \
	static const struct warden_service service_##serve \
		__attribute__((used, section("warden_services"))) = { kind, serve }

/* False if the asker has gone. */
bool warden_send_verdict(const struct warden_request *request, warden_verdict verdict);
