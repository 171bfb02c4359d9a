/* install and uninstall: Picket's entry in Docker's daemon.json. The rest of the file is kept. */
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "host/failure.h"
#include "host/files.h"
#include "runsc-compat/commands/commands.h"

static const char *path = "/etc/docker/daemon.json", *name = "picket";

/* Gives a reference to its settings, which are none if it is missing or empty, or NULL. */
static json_t *load_settings(void)
{
	struct stat status;
	struct node root;

	if (stat(path, &status) ? errno == ENOENT : !status.st_size)
		return json_object();
	if (document_load(path, &root))
		return NULL;
	node_keys(node_get(root, "runtimes"));
	return failure_message() ? NULL : json_deep_copy(root.value);
}

static int save_settings(json_t *settings, const char *outcome)
{
	scoped_free char *target = realpath(path, NULL), *copy = strdup(path);
	struct stat status = { .st_mode = 0644 };

	if (!copy || make_directories(dirname(copy), 0755))
		return fail_errno("cannot make the directory of %s", path);
	stat(path, &status);
	if (document_save(json_incref(settings), target ?: path, status.st_mode & ALLPERMS))
		return -1;
	printf("The runtime \"%s\" is %s %s. Reload Docker: systemctl reload docker\n", name,
	       outcome, path);
	return 0;
}

static int run_install(char **operands)
{
	json_auto_t *settings = load_settings(), *arguments = json_array();
	scoped_free char *program = realpath("/proc/self/exe", NULL);

	if (!settings || !program)
		return fail_errno("cannot find this program");
	for (; *operands; operands++)
		json_array_append_new(arguments, json_string(*operands));
	if (!json_is_object(json_object_get(settings, "runtimes")))
		json_object_set_new(settings, "runtimes", json_object());
	if (json_object_set_new(json_object_get(settings, "runtimes"), name,
				json_pack("{ss sO*}", "path", program, "runtimeArgs",
					  json_array_size(arguments) ? arguments : NULL)))
		return fail("the runtime's name and path must be UTF-8");
	return save_settings(settings, "now in");
}

static int run_uninstall(char **operands)
{
	json_auto_t *settings = load_settings();

	if (!settings)
		return fail_no_memory();
	if (!strcmp(json_string_value(json_object_get(settings, "default-runtime")) ?: "", name))
		return fail("%s makes \"%s\" the default-runtime; change that first", path, name);
	if (json_object_del(json_object_get(settings, "runtimes"), name))
		return fail("%s has no runtime \"%s\"; name another with --runtime", path, name);
	return save_settings(settings, "gone from");
}

static const struct flag install_flags[] = {
	{ "config_file", .text = &path, "FILE",
	  "Docker's settings (default: /etc/docker/daemon.json)" },
	{ "runtime", .text = &name, "NAME", "for `docker run --runtime` (default: picket)" },
	{ 0 },
};

const struct command command_install = {
	"install",
	"[-- GLOBAL FLAG...]",
	"add Picket to Docker's runtimes",
	"picket install --runtime picket-ptrace -- --platform=ptrace",
	0,
	ANY_NUMBER,
	.flags = install_flags,
	.run = run_install,
};

const struct command command_uninstall = {
	"uninstall",
	"",
	"take Picket out of Docker's runtimes",
	"picket uninstall",
	0,
	0,
	.flags = install_flags,
	.run = run_uninstall,
};
