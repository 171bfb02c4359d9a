/* init and trust: writing a project's policy, and letting one take effect. */
#include <fcntl.h>
#include <string.h>

#include "base/log.h"
#include "host/failure.h"
#include "runsc-compat/commands/commands.h"
#include "runsc-compat/policy/flags.h"

static const char template[] =
	"# What `picket do` may do in this project. Run `picket trust` after each change, and\n"
	"# `picket do --dry-run` to see the result.\n"
	"version: %d\n"
	"presets: [%s]\n"
	"\n"
	"files:\n"
	"  hide: []   # such as \".env\" or \"*.pem\"\n"
	"  read: []   # other directories to share\n"
	"  write: []\n"
	"\n"
	"network:\n"
	"  allow: []  # such as \"example.com:443\" or \"localhost:5432\"\n"
	"  ask: []\n"
	"\n"
	"env: []      # variables to pass on\n"
	"secrets: []  # such as \"TOKEN=api.example.com:443\"\n";

static bool forget;

static void print_grants(const struct policy *policy)
{
	for (size_t i = 0; i < policy->warnings.count; i++)
		log_warning("%s", policy->warnings.items[i]);
	for (const struct preset *preset = policy_presets; preset->name; preset++)
		for (size_t i = 0; i < policy->presets.count; i++)
			if (preset->note && !strcmp(policy->presets.items[i], preset->name))
				puts(preset->note);
	puts("Trusted " POLICY_PROJECT_FILE
	     " as it is now. `picket do --dry-run` shows what it allows.");
}

static int trust(const struct policy_request *request)
{
	scoped_text struct text problem = { 0 };
	struct policy *policy = policy_trust(request, &problem);

	if (!policy)
		return fail("%s", problem.bytes ?: "out of memory");
	print_grants(policy);
	policy_free(policy);
	return 0;
}

static int check_presets(struct policy_request request, char **names, struct text *list)
{
	scoped_text struct text problem = { 0 };
	struct strings flags = { 0 };

	for (; *names; names++) {
		if (strings_add(&flags, "preset") || strings_add(&flags, *names))
			return -1;
		text_printf(list, "%s%s", list->length ? ", " : "", *names);
	}
	request.flags = (struct policy_words){ flags.items, flags.count };
	policy_free(policy_load(&request, &problem));
	return problem.length ? fail("%s", problem.bytes) : 0;
}

static int run_init(char **operands)
{
	scoped_text struct text presets = { 0 };
	struct policy_request request;

	if (policy_request_from_flags(&request) || check_presets(request, operands, &presets))
		return -1;

	scoped_close int fd =
		open(POLICY_PROJECT_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

	if (fd < 0 && errno == EEXIST)
		return fail(POLICY_PROJECT_FILE
			    " is already there; edit it, and run `picket trust`");
	if (fd < 0)
		return fail_errno("cannot make " POLICY_PROJECT_FILE);
	if (dprintf(fd, template, POLICY_VERSION, presets.bytes ?: "") < 0)
		failure_record_errno("cannot write " POLICY_PROJECT_FILE);
	if (!failure_status() && !trust(&request))
		return 0;
	unlink(POLICY_PROJECT_FILE);
	return -1;
}

const struct command command_init = {
	"init",
	"[claude|codex|gemini|npm|pip|go|cargo]...",
	"write and trust a picket.yaml for this project, with these presets",
	"picket init claude npm",
	0,
	ANY_NUMBER,
	.run = run_init,
};

static int run_trust(char **operands)
{
	struct policy_request request;

	if (policy_request_from_flags(&request))
		return -1;
	if (!forget)
		return trust(&request);
	return policy_distrust(&request) ? fail_errno("cannot forget " POLICY_PROJECT_FILE) : 0;
}

static const struct flag trust_flags[] = {
	{ "forget", .on = &forget, .help = "take the trust back" },
	{ 0 },
};

const struct command command_trust = {
	"trust",
	"",
	"let this project's picket.yaml, as it is now, allow more than your own policy",
	"picket trust",
	.flags = trust_flags,
	.run = run_trust,
};
