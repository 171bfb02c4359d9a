/* What a guest has in place of a secret, given the name of its variable. */
#pragma once

#define PLACEHOLDER_FORMAT "picket-secret-%s-placeholder"
