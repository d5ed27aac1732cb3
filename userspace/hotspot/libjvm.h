/* A HotSpot library on disk, and what its file alone says. */
#pragma once

#include "binary/elf_file.h"
#include "hotspot/release.h"
#include "hotspot/vmstructs.h"

/* Longer option strings, and longer lists of arguments, are cut. */
#define OPTION_TEXT_LIMIT 4095
#define ARGUMENTS_TEXT_LIMIT 16383

/* No HotSpot has less code than this; servers have 9 to 17 MiB. */
#define LIBJVM_CODE_MINIMUM (4 << 20)

/* ELF addresses of the statics of HotSpot's class Arguments. */
struct argument_statics {
	uint64_t args, arg_count, flags, flag_count, java_command;
};

/* HotSpot's table of -XX flags. What VMStructs lacks is 0. */
struct flag_layout {
	uint64_t table, count; /* ELF addresses of the statics */
	uint64_t name, value;  /* ELF addresses of these two fields' offsets */
	int64_t size;
};

/* The part of a libjvm that is worth keeping after its file is closed. */
struct libjvm_facts {
	int major;
	const struct release *release;
	char name[64];		/* "OpenJDK 64-Bit Server VM" */
	char version[512];	/* as jdk.JVMInformation's jvmVersion */
	char short_version[64]; /* "17.0.15+6", "1.8.0_472-b08" */
	struct argument_statics arguments;
	struct flag_layout flags;
	uint64_t heap;		  /* ELF address of Universe::_collectedHeap, or 0 */
	bool supports_checkpoint; /* CRaC */
};

struct libjvm {
	struct elf_file *elf;
	struct vmstructs vmstructs;
	struct libjvm_facts facts;
};

/* Fails with the reason if the file is damaged, is not HotSpot or is older than JDK 8. */
int libjvm_open(int fd, struct reason *reason, struct libjvm **ret);
void libjvm_free(struct libjvm *libjvm);
DEFINE_CLEANUP(struct libjvm *, libjvm_free)

/* Whether a file of this name is meant to be a JVM, so that failing to read it is reported. */
bool libjvm_is_named(const char *path);
/* Whether so much code, under any other name, is worth asking libjvm_is_hotspot() about. */
bool libjvm_is_large_enough(uint64_t code_size);
bool libjvm_is_hotspot(int fd);
