/* How the guest that drives a sweep talks to the sentry of a fault build: by one more syscall. */
#pragma once

#define SYS_faults 0x10fa

enum faults_command {
	FAULTS_DRIVE,  /* nothing fails for the caller, whose children are the victims */
	FAULTS_ARM,    /* fail the next call whose stack has not been tried */
	FAULTS_REPEAT, /* fail the same stack as the last time, if any */
	FAULTS_STRUCK, /* gives 1 if a call has been failed since */
	FAULTS_DISARM,
	FAULTS_CENSUS,	/* empties the caches and fills in a struct census */
	FAULTS_EXPLAIN, /* prints who allocated what is left of the last run */
};

/* What the sentry holds. */
struct census {
	long objects, descriptors, mappings;
};
