/*
 * Every event that jvmsnoop writes, declared once. The JFR metadata, JSON lines, text and
 * docs/events.md all come from here. Names are a promise to users: add, never rename.
 *
 *   E(id, name, label, category, description)   in EVENT_TABLE
 *   F(name, kind, flags, label, description)    in EVENT_FIELDS_<id>; a STRUCT adds its &type
 *
 * JFR readers need startTime first, and duration, if there is one, second. jdk.* events keep the
 * JDK's fields and order, with ours after them. JFR cannot store an unset boolean, so a fact that
 * may be unknown is a string or a number.
 */
#pragma once

/* clang-format off */
#define CATEGORY_JVM "Java Virtual Machine"
#define CATEGORY_AGENTS "jvmsnoop/Agents"
#define CATEGORY_GC CATEGORY_JVM "/GC"
#define CATEGORY_MEMORY "jvmsnoop/Native Memory"
#define CATEGORY_PROCESS "jvmsnoop/Process"

#define EVENT_TABLE(E) \
	E(java_agent, "jdk.JavaAgent", "Java Agent", CATEGORY_JVM "/Diagnostics", \
	  "An instance of a Java agent. Written once: at its disposal, the JVM's exit or the recording's end.") \
	E(native_agent, "jdk.NativeAgent", "Native Agent", CATEGORY_JVM "/Diagnostics", \
	  "An instance of a native agent. Written once: at its disposal, the JVM's exit or the recording's end.") \
	E(jvm_information, "jdk.JVMInformation", "JVM Information", CATEGORY_JVM, \
	  "A JVM's version and arguments. Written once per JVM.") \
	E(agent_startup, "jvmsnoop.AgentStartup", "Agent Startup", CATEGORY_AGENTS, \
	  "One call of an agent's entry point by the JVM, or an attempt at one. Written when it ends.") \
	E(agent_init, "jvmsnoop.AgentInit", "Agent Initialization", CATEGORY_AGENTS, \
	  "One VMInit callback. A Java agent's premain runs in it.") \
	E(env_create, "jvmsnoop.EnvCreate", "Environment Created", CATEGORY_AGENTS, \
	  "A jvmtiEnv was created, or was found in a JVM that ran before watching began.") \
	E(env_dispose, "jvmsnoop.EnvDispose", "Environment Disposed", CATEGORY_AGENTS, \
	  "A jvmtiEnv was disposed.") \
	E(agent_unload, "jvmsnoop.AgentUnload", "Agent Unload", CATEGORY_AGENTS, \
	  "One call of Agent_OnUnload by the JVM.") \
	E(agent_library, "jvmsnoop.AgentLibrary", "Agent Library", CATEGORY_AGENTS, \
	  "A library whose entry point the JVM looked for. Written once: at the JVM's exit or the recording's end.") \
	E(agent_file, "jvmsnoop.AgentFile", "Agent File", CATEGORY_AGENTS, \
	  "The jar or library that an agent was loaded from.") \
	E(attach, "jvmsnoop.Attach", "Attach", CATEGORY_AGENTS, \
	  "One operation that the Attach Listener served, and who asked for it. Written when it ends.") \
	E(attach_listener, "jvmsnoop.AttachListener", "Attach Listener", CATEGORY_AGENTS, \
	  "The JVM started its Attach Listener, usually because a first client signalled it.") \
	E(agent_action, "jvmsnoop.AgentAction", "Agent Action", CATEGORY_AGENTS, \
	  "A JVMTI call that an agent made. Frequent calls are summed.") \
	E(class_transform, "jvmsnoop.ClassTransform", "Class Transform", CATEGORY_AGENTS, \
	  "With --transforms, a class that an agent's class file hook changed. The duration includes nested hook calls.") \
	E(transform_total, "jvmsnoop.TransformTotal", "Transform Total", CATEGORY_AGENTS, \
	  "With --transforms, the totals of one agent's class file hook since watching began.") \
	E(malloc_tag, "jvmsnoop.MallocTag", "Malloc Tag", CATEGORY_MEMORY, \
	  "HotSpot's own allocations under one NMT tag: totals since watching began, never scaled.") \
	E(named_allocator, "jvmsnoop.NamedAllocator", "Named Allocator", CATEGORY_MEMORY, \
	  "The allocations of one library or agent: totals since watching began, never scaled.") \
	E(allocation_site, "jvmsnoop.AllocationSite", "Allocation Site", CATEGORY_MEMORY, \
	  "A stack whose sampled blocks or pages still hold memory. The sites of one report share their time, and replace those before.") \
	E(leak_search, "jvmsnoop.LeakSearch", "Leak Search", CATEGORY_MEMORY, \
	  "How far the search for a native leak has got. Written with each report of its sites, at the same time.") \
	E(resident_memory, "jvmsnoop.ResidentMemory", "Resident Memory", CATEGORY_MEMORY, \
	  "Where a JVM's resident memory is. Written at first sight, when it has changed, and when watching ends.") \
	E(out_of_memory, "jvmsnoop.OutOfMemory", "Out of Memory", CATEGORY_MEMORY, \
	  "The JVM reported an OutOfMemoryError. After ten in a row, one a minute is written.") \
	E(garbage_collection, "jdk.GarbageCollection", "Garbage Collection", CATEGORY_GC "/Collector", \
	  "One collection, as the JVM's own recording would have it.") \
	E(old_garbage_collection, "jdk.OldGarbageCollection", "Old Garbage Collection", CATEGORY_GC "/Collector", \
	  "A collection of the old generation; concurrent cycles count too.") \
	E(gc_request, "jvmsnoop.GcRequest", "GC Request", CATEGORY_GC "/Collector", \
	  "Java code called System.gc() or Runtime.gc(). After ten in a row, one every ten seconds is written.") \
	E(gc_configuration, "jdk.GCConfiguration", "GC Configuration", CATEGORY_GC "/Configuration", \
	  "The JVM's collectors and their settings.") \
	E(jvm_process, "jvmsnoop.JvmProcess", "JVM Process", CATEGORY_PROCESS, \
	  "Where a JVM runs. The first event of each JVM.") \
	E(jvm_exit, "jvmsnoop.JvmExit", "JVM Exit", CATEGORY_PROCESS, \
	  "A JVM ended. Both fields are unset if its process went on to run another program, or its status is not known.") \
	E(gap, "jvmsnoop.Gap", "Gap", CATEGORY_PROCESS, \
	  "Something was lost or not watched. Without a pid, its scope says which JVMs it concerns.") \
	E(finding, "jvmsnoop.Finding", "Finding", "jvmsnoop/Rules", \
	  "One rule's verdict on one JVM.")

#define FIELD_START(F) F(startTime, TIME, 0, "Start Time", "When it happened, or began")
#define FIELD_DURATION(F) F(duration, SPAN, 0, "Duration", "How long it took; unset if its end was not seen")
#define FIELD_ELAPSED(F) F(elapsed, SPAN, 0, "Elapsed", "How long it had run, if it was still open when watching ended")
#define FIELD_PID(F) F(pid, INTEGER, 0, "Process Identifier", "The JVM's pid, as the host sees it")
#define FIELD_JVM_ID(F) F(jvmId, STRING, 0, "JVM Identifier", "Made from the boot id, the pid and the process's start time; unique in a fleet")
#define FIELD_AGENT_ID(F) F(agentId, INTEGER, 0, "Agent Identifier", "The agent instance's number in its JVM, from 1; 0 is none")
#define FIELD_LIBRARY_ID(F) F(libraryId, INTEGER, 0, "Library Identifier", "The agent library's number in its JVM, from 1; 0 is none")
#define FIELD_ENV(F) F(address, INTEGER, ADDRESS, "Address", "The jvmtiEnv pointer. A disposed env's address may be used again")
#define FIELD_EVIDENCE(F) F(evidence, STRING, 0, "Evidence", "observed (a probe saw it), recovered (read from memory afterwards) or inferred")
#define FIELD_LIBRARY_NAME(F) F(name, STRING, 0, "Name", "The library as it was first named to the JVM")
#define FIELD_LIBRARY_PATH(F) F(path, STRING, 0, "Path", "The library's file, as the JVM sees it; unset if statically linked or not loaded")
#define FIELD_STACK(F, description) F(stackTrace, STRUCT, 0, "Stack Trace", description, &stack_trace_type)
#define FIELDS_INSTANT(F) FIELD_START(F) FIELD_PID(F) FIELD_JVM_ID(F)
#define FIELDS_TIMED(F) FIELD_START(F) FIELD_DURATION(F) FIELD_PID(F) FIELD_JVM_ID(F)

#define FIELDS_JDK_AGENT(F) \
	FIELD_START(F) \
	F(name, STRING, 0, "Name", "The jar or library, as it was named to the JVM") \
	F(options, STRING, OPTIONS, "Options", "The options of the startup that made the instance") \
	F(dynamic, BOOLEAN, 0, "Dynamic", "Loaded into a running JVM") \
	F(initializationTime, TIME, UNSIGNED, "Initialization Time", "When its entry point was called") \
	F(initializationDuration, SPAN, UNSIGNED, "Initialization Duration", "Its entry point plus the VMInit callback of its first env")
#define FIELDS_OUR_AGENT(F) \
	F(disposalTime, TIME, 0, "Disposal Time", "When its first env was disposed; unset if that was not seen") \
	FIELD_PID(F) FIELD_JVM_ID(F) FIELD_AGENT_ID(F) FIELD_LIBRARY_ID(F) FIELD_EVIDENCE(F)

#define EVENT_FIELDS_java_agent(F) \
	FIELDS_JDK_AGENT(F) FIELDS_OUR_AGENT(F) \
	F(loadError, INTEGER, 0, "Load Error", "What libinstrument returned, if it took an env and then could not load the jar: no agent ran")
#define EVENT_FIELDS_native_agent(F) FIELDS_JDK_AGENT(F) FIELD_LIBRARY_PATH(F) FIELDS_OUR_AGENT(F)

#define EVENT_FIELDS_jvm_information(F) \
	FIELD_START(F) \
	F(jvmName, STRING, 0, "JVM Name", "As in java.vm.name") \
	F(jvmVersion, STRING, 0, "JVM Version", "Version, builder and compiler") \
	F(jvmArguments, STRING, OPTIONS, "JVM Command Line Arguments", "Those from the environment and from argument files included") \
	F(jvmFlags, STRING, OPTIONS, "JVM Settings File Arguments", "From a -XX:Flags file") \
	F(javaArguments, STRING, OPTIONS, "Java Application Arguments", "The main class or jar, and its arguments") \
	F(jvmStartTime, TIME, MILLIS, "JVM Start Time", "When the process started") \
	FIELD_PID(F) FIELD_JVM_ID(F)

#define EVENT_FIELDS_agent_startup(F) \
	FIELDS_TIMED(F) \
	F(entryPoint, STRING, 0, "Entry Point", "The exact symbol, such as Agent_OnAttach or Agent_OnLoad_foo") \
	F(name, STRING, 0, "Name", "The jar or library, as it was named to the JVM") \
	FIELD_LIBRARY_PATH(F) \
	F(options, STRING, OPTIONS, "Options", "The options; for a jar, the text after the first =") \
	F(dynamic, BOOLEAN, 0, "Dynamic", "Asked of a running JVM") \
	F(outcome, STRING, 0, "Outcome", "returned, never-returned, library-not-loaded, entry-point-missing or refused; unset if watching ended or events were lost first") \
	F(returnCode, INTEGER, 0, "Return Code", "What the entry point returned; 0 is success") \
	FIELD_LIBRARY_ID(F) \
	F(agentId, INTEGER, 0, "Agent Identifier", "The agent instance that this call started; 0 if it started none, as with a command to a loaded agent") \
	F(retained, BOOLEAN, 0, "Retained", "It returned with the instance's env still live") \
	F(depth, INTEGER, 0, "Depth", "How many other entry point calls it was nested in") \
	F(attachId, INTEGER, 0, "Attach Identifier", "The attach operation that asked for it; 0 for none, as with the command line or the DiagnosticCommand MBean; unset if not known") \
	F(error, STRING, 0, "Error", "The dynamic loader's message, if the library was not loaded") \
	FIELD_ELAPSED(F)

#define EVENT_FIELDS_agent_init(F) \
	FIELDS_TIMED(F) FIELD_AGENT_ID(F) FIELD_ENV(F) \
	F(outcome, STRING, 0, "Outcome", "returned or never-returned; unset if watching ended or events were lost first") \
	FIELD_ELAPSED(F)

#define EVENT_FIELDS_env_create(F) \
	FIELDS_INSTANT(F) FIELD_ENV(F) \
	F(version, INTEGER, ADDRESS, "Version", "The JVMTI version that was asked for") \
	FIELD_AGENT_ID(F) \
	F(identity, BOOLEAN, 0, "Identity", "The first env of its instance, which lives as long as this env does") \
	F(caller, STRING, 0, "Caller", "The library that asked for it; libjvm.so for the JVM's own, such as JFR's") \
	FIELD_EVIDENCE(F) \
	F(launcherJar, STRING, 0, "Launcher Jar", "The application's jar, if the env is that of its Launcher-Agent-Class")

#define EVENT_FIELDS_env_dispose(F) \
	FIELDS_INSTANT(F) FIELD_ENV(F) FIELD_AGENT_ID(F) \
	F(lifetime, SPAN, 0, "Lifetime", "Since its creation; unset if that was not seen") \
	F(evidence, STRING, 0, "Evidence", "recovered, if it was disposed while the collector was down, and the time is when that was noticed; otherwise unset")

#define EVENT_FIELDS_agent_unload(F) \
	FIELDS_TIMED(F) FIELD_LIBRARY_ID(F) FIELD_LIBRARY_NAME(F) FIELD_LIBRARY_PATH(F) \
	F(ordinal, INTEGER, 0, "Ordinal", "Which of the library's unload calls this is, from 1") \
	F(outcome, STRING, 0, "Outcome", "returned or never-returned; unset if watching ended or events were lost first")

#define EVENT_FIELDS_agent_library(F) \
	FIELDS_INSTANT(F) FIELD_LIBRARY_ID(F) FIELD_LIBRARY_NAME(F) FIELD_LIBRARY_PATH(F) \
	F(staticallyLinked, BOOLEAN, 0, "Statically Linked", "Linked into the program, with entry points such as Agent_OnLoad_foo") \
	F(startups, INTEGER, 0, "Startups", "Calls of its entry points, with the successful ones recovered from memory") \
	F(lookupOrder, INTEGER, 0, "Lookup Order", "Its place, from 1, in the search for native methods; 0 until a startup succeeds") \
	F(unloadRegistered, BOOLEAN, 0, "Unload Registered", "Agent_OnLoad or Agent_OnAttach returned, so one Agent_OnUnload call is due") \
	F(unloadCalls, INTEGER, 0, "Unload Calls", "The Agent_OnUnload calls that the JVM made") \
	F(resident, BOOLEAN, 0, "Resident", "False if the JVM closed it and it was unmapped") \
	F(unloadFunction, STRING, 0, "Unload Function", "defined or absent: whether it has an Agent_OnUnload; unset if not known") \
	FIELD_EVIDENCE(F)

#define EVENT_FIELDS_agent_file(F) \
	FIELDS_INSTANT(F) FIELD_AGENT_ID(F) FIELD_LIBRARY_ID(F) \
	F(path, STRING, 0, "Path", "The file, as the JVM sees it") \
	F(sha256, STRING, 0, "SHA-256", "Of the file that the JVM loaded; unset if that could not be read") \
	F(fileState, STRING, 0, "File State", "present, deleted, replaced or unknown: whether the path still holds that file") \
	F(source, STRING, 0, "Source", "command-line, the name of an environment variable, attach or other") \
	F(title, STRING, 0, "Title", "Implementation-Title of the jar's manifest") \
	F(version, STRING, 0, "Version", "Implementation-Version of the jar's manifest") \
	F(agentClass, STRING, 0, "Agent Class", "Premain-Class, or Agent-Class if attached")

#define EVENT_FIELDS_attach(F) \
	FIELDS_TIMED(F) \
	F(attachId, INTEGER, 0, "Attach Identifier", "The attach operation's number in its JVM, from 1") \
	F(operation, STRING, 0, "Operation", "load, jcmd, threaddump, dumpheap and the like") \
	F(arguments, STRING, OPTIONS, "Arguments", "Joined by spaces") \
	F(result, INTEGER, 0, "Result", "The operation's result, which is not the agent's return code") \
	F(clientPid, INTEGER, 0, "Client PID", "As the host sees it") \
	F(clientUid, INTEGER, 0, "Client UID", "The real uid") \
	F(clientLoginUid, INTEGER, 0, "Client Login UID", "Who logged in, before any su or sudo") \
	F(clientCommand, STRING, OPTIONS, "Client Command", "Its command line; or its name in brackets, if that could not be read") \
	F(clientParents, STRING, 0, "Client Parents", "Name and pid of each ancestor, the nearest first") \
	F(self, BOOLEAN, 0, "Self", "The client is the JVM itself, or a process that it started")

#define EVENT_FIELDS_attach_listener(F) FIELDS_INSTANT(F)

#define EVENT_FIELDS_agent_action(F) \
	FIELDS_TIMED(F) FIELD_AGENT_ID(F) FIELD_ENV(F) \
	F(action, STRING, 0, "Action", "add-capabilities, hook-on, hook-off, retransform, redefine or force-gc") \
	F(detail, STRING, 0, "Detail", "For add-capabilities, the names of those gained") \
	F(count, INTEGER, 0, "Count", "Classes, for retransform and redefine; otherwise calls") \
	F(result, INTEGER, 0, "Result", "The JVMTI error code; 0 is success") \
	F(calls, INTEGER, 0, "Calls", "How many calls this event sums; the time is the first's, and the duration their total")

#define EVENT_FIELDS_class_transform(F) \
	FIELDS_TIMED(F) FIELD_AGENT_ID(F) \
	F(className, STRING, 0, "Class Name", "With slashes, as the JVM spells it") \
	F(oldSize, INTEGER, BYTES, "Old Size", "Of the class file that the hook was given") \
	F(newSize, INTEGER, BYTES, "New Size", "Of the class file that it returned")

#define EVENT_FIELDS_transform_total(F) \
	FIELDS_INSTANT(F) FIELD_AGENT_ID(F) \
	F(classesSeen, INTEGER, 0, "Classes Seen", "Calls of the hook") \
	F(classesChanged, INTEGER, 0, "Classes Changed", "Calls that returned a different class file") \
	F(totalTime, SPAN, 0, "Total Time", "In the hook, less the hook calls nested in it")

#define FIELDS_ALLOCATION_COUNTS(F) \
	F(allocations, INTEGER, 0, "Allocations", "Calls that were counted") \
	F(allocatedBytes, INTEGER, BYTES, "Allocated", "What those calls asked for") \
	F(liveCount, INTEGER, 0, "Live Count", "Blocks not freed since; unset if frees are not watched") \
	F(liveBytes, INTEGER, BYTES, "Live Size", "The size of those blocks") \
	F(untracked, INTEGER, 0, "Untracked", "Counted calls left out of the live figures: the result was not seen, or there was no room to track the block") \
	F(coverage, REAL, FRACTION, "Coverage", "The share of the time watched, 0 to 1, that was counted")

#define EVENT_FIELDS_malloc_tag(F) \
	FIELDS_INSTANT(F) \
	F(tag, STRING, 0, "Tag", "As NMT spells it") \
	F(source, STRING, 0, "Source", "probes, or nmt for the JVM's own counters") \
	FIELDS_ALLOCATION_COUNTS(F) \
	F(mappedBytes, INTEGER, BYTES, "Mapped", "For nmt, what the JVM has mapped and committed under the tag, beside its malloc. Unset for Thread Stack")

#define EVENT_FIELDS_named_allocator(F) \
	FIELDS_INSTANT(F) \
	F(name, STRING, 0, "Name", "A Java package, an agent's file name, or a name given to --allocator") \
	F(path, STRING, 0, "Path", "The first file that the name stands for") \
	FIELD_AGENT_ID(F) FIELDS_ALLOCATION_COUNTS(F)

#define EVENT_FIELDS_allocation_site(F) \
	FIELDS_INSTANT(F) FIELD_STACK(F, "Where the blocks were allocated, or the pages first touched") \
	F(allocator, STRING, 0, "Allocator", "A name as in NamedAllocator, or an NMT tag") \
	FIELD_AGENT_ID(F) \
	F(liveCount, INTEGER, 0, "Live Count", "The samples that still hold memory") \
	F(liveBytes, INTEGER, BYTES, "Live Size", "The size of those samples, never scaled") \
	F(sampling, STRING, 0, "Sampling", "all, burst or first-touch") \
	F(bursts, INTEGER, 0, "Bursts", "In how many bursts of sampling this stack left blocks unfreed; unset for other samplings")

#define EVENT_FIELDS_leak_search(F) \
	FIELDS_INSTANT(F) \
	F(state, STRING, 0, "State", "searching or ended") \
	F(bursts, INTEGER, 0, "Bursts", "How many bursts of allocations were sampled") \
	F(blocks, INTEGER, 0, "Blocks", "How many blocks were sampled in them") \
	F(sampledTime, SPAN, 0, "Sampled Time", "For how long allocations were sampled") \
	F(touches, INTEGER, 0, "Touches", "How many page faults were sampled") \
	F(libraries, INTEGER, 0, "Libraries", "How many libraries are searched") \
	F(missed, STRING, 0, "Missed", "The libraries that cannot be searched, and why") \
	F(cost, SPAN, 0, "Cost", "What the search has cost the JVM") \
	F(detail, STRING, 0, "Detail", "What delays or limits the search")

#define EVENT_FIELDS_resident_memory(F) \
	FIELDS_INSTANT(F) \
	F(total, INTEGER, BYTES, "Total", "The sum of the twelve fields that follow. One that is unset is counted in other") \
	F(javaHeap, INTEGER, BYTES, "Java Heap", "Pages that the heap has touched, whether or not objects still use them") \
	F(gcTables, INTEGER, BYTES, "GC Tables", "The collector's card tables, bitmaps and mark stacks") \
	F(metaspace, INTEGER, BYTES, "Metaspace", "With the class space") \
	F(cds, INTEGER, BYTES, "Shared Classes", "The class data sharing archives") \
	F(codeCache, INTEGER, BYTES, "Code Cache", "Compiled code and stubs") \
	F(threadStacks, INTEGER, BYTES, "Thread Stacks", "Of all threads, with those that glibc keeps for reuse") \
	F(mallocUsed, INTEGER, BYTES, "malloc Used", "malloc memory that is known to be in use, with the large blocks that have their own mappings") \
	F(mallocFree, INTEGER, BYTES, "malloc Free", "Memory that is known to be freed, but that malloc keeps resident") \
	F(mallocUnwalked, INTEGER, BYTES, "malloc Unwalked", "malloc memory that was not split into used and freed") \
	F(libraries, INTEGER, BYTES, "Libraries", "The code and data of the program and its libraries") \
	F(mappedFiles, INTEGER, BYTES, "Mapped Files", "Other files and shared memory, such as the JDK's modules and mapped buffers") \
	F(other, INTEGER, BYTES, "Other", "All the rest: what libraries map themselves, and the heap of an allocator other than glibc's") \
	F(swapped, INTEGER, BYTES, "Swapped", "Swapped out, and so not part of total") \
	F(directBuffers, INTEGER, BYTES, "Direct Buffers", "The size of the direct ByteBuffers, which come from malloc. Only their touched pages are resident") \
	F(trimmable, INTEGER, BYTES, "Trimmable", "What malloc_trim would return to the system; unset unless malloc memory was split into used and freed") \
	F(limit, INTEGER, BYTES, "Limit", "Of the memory cgroup with the least headroom; unset if none has a limit") \
	F(cgroupUsage, INTEGER, BYTES, "Cgroup Usage", "What that cgroup is charged, for all its processes") \
	F(threads, INTEGER, 0, "Threads", "All threads of the process") \
	F(classes, INTEGER, 0, "Classes", "Loaded and not unloaded; unset with -XX:-UsePerfData") \
	F(allocator, STRING, 0, "Allocator", "glibc, jemalloc, tcmalloc, mimalloc or musl") \
	F(directBufferCount, INTEGER, 0, "Direct Buffer Count", "How many direct ByteBuffers there are") \
	F(cgroupCache, INTEGER, BYTES, "Cgroup Cache", "The part of cgroupUsage that is cache of files and their names, which the kernel takes back before it kills") \
	F(heapMax, INTEGER, BYTES, "Maximum Heap", "What javaHeap can grow to") \
	F(heapUnmapped, INTEGER, BYTES, "Heap Not Mapped", "With ZGC, what the heap's file holds beyond javaHeap. It is not part of total, but the cgroup is charged for it") \
	F(multiMapped, INTEGER, BYTES, "Multi-Mapped", "With ZGC, what the kernel's RSS counts again because the heap is mapped more than once") \
	F(hugePages, INTEGER, BYTES, "Huge Pages", "The part of total in hugetlb pages, which the kernel's RSS leaves out") \
	F(arenaSize, INTEGER, BYTES, "Arena Size", "Of glibc's arenas, resident or not, as mallinfo's arena") \
	F(arenaFree, INTEGER, BYTES, "Arena Free", "The free part of that, as mallinfo's fordblks; unset unless malloc memory was split into used and freed") \
	F(mallocSizes, STRING, 0, "Block Sizes", "The sizes of blocks in use that hold the most bytes, with malloc's header, as SIZE*COUNT joined by spaces") \
	F(unsplit, STRING, 0, "Unsplit", "Which parts of total could not be told apart, and why; unset if all could")

#define EVENT_FIELDS_out_of_memory(F) \
	FIELDS_INSTANT(F) \
	F(message, STRING, 0, "Message", "As in the error, such as Java heap space or Metaspace") \
	F(omitted, INTEGER, 0, "Omitted", "How many errors since the previous such event were not written") \
	FIELD_STACK(F, "Of the thread that ran out of memory")

#define FIELD_GC_ID(F) F(gcId, INTEGER, INT32 | UNSIGNED, "GC Identifier", "As in the GC log")

#define EVENT_FIELDS_garbage_collection(F) \
	FIELD_START(F) FIELD_DURATION(F) FIELD_GC_ID(F) \
	F(name, STRING, 0, "Name", "The collector") \
	F(cause, STRING, 0, "Cause", "Why it ran") \
	F(sumOfPauses, SPAN, UNSIGNED, "Sum of Pauses", "All the time for which Java threads were stopped") \
	F(longestPause, SPAN, UNSIGNED, "Longest Pause", "The longest of those pauses") \
	FIELD_PID(F) FIELD_JVM_ID(F) \
	F(agentId, INTEGER, 0, "Agent Identifier", "The agent that forced it; 0 is none, and unset is not known") \
	F(attachId, INTEGER, 0, "Attach Identifier", "The attach operation that caused it; 0 is none, and unset is not known") \
	F(full, INTEGER, INT32, "Full", "1 for a Full GC, 0 for any other collection, and unset is not known")

#define EVENT_FIELDS_old_garbage_collection(F) \
	FIELD_START(F) FIELD_DURATION(F) FIELD_GC_ID(F) FIELD_PID(F) FIELD_JVM_ID(F)

#define EVENT_FIELDS_gc_request(F) \
	FIELDS_INSTANT(F) FIELD_STACK(F, "Of the caller") \
	F(gcId, INTEGER, INT32 | UNSIGNED, "GC Identifier", "The collection that it caused; unset if there was none, or that is not known") \
	F(omitted, INTEGER, 0, "Omitted", "How many requests since the previous such event were not written")

#define EVENT_FIELDS_gc_configuration(F) \
	FIELD_START(F) \
	F(youngCollector, STRING, 0, "Young Garbage Collector", "The collector of the young generation") \
	F(oldCollector, STRING, 0, "Old Garbage Collector", "The collector of the old generation") \
	F(parallelGCThreads, INTEGER, INT32 | UNSIGNED, "Parallel GC Threads", "-XX:ParallelGCThreads") \
	F(concurrentGCThreads, INTEGER, INT32 | UNSIGNED, "Concurrent GC Threads", "-XX:ConcGCThreads") \
	F(usesDynamicGCThreads, BOOLEAN, 0, "Uses Dynamic GC Threads", "-XX:+UseDynamicNumberOfGCThreads") \
	F(isExplicitGCConcurrent, BOOLEAN, 0, "Concurrent Explicit GC", "-XX:+ExplicitGCInvokesConcurrent") \
	F(isExplicitGCDisabled, BOOLEAN, 0, "Disabled Explicit GC", "-XX:+DisableExplicitGC") \
	F(pauseTarget, SPAN, MILLIS, "Pause Target", "-XX:MaxGCPauseMillis, if it was given") \
	F(gcTimeRatio, INTEGER, INT32 | UNSIGNED, "GC Time Ratio", "-XX:GCTimeRatio") \
	FIELD_PID(F) FIELD_JVM_ID(F)

#define EVENT_FIELDS_jvm_process(F) \
	FIELDS_INSTANT(F) \
	F(host, STRING, 0, "Host", "The host name where jvmsnoop ran") \
	F(nsPid, INTEGER, 0, "Namespace PID", "The pid as the JVM sees it") \
	F(uid, INTEGER, 0, "User Identifier", "The real uid") \
	F(libjvm, STRING, 0, "JVM Library", "The path of its libjvm.so") \
	F(cgroup, STRING, 0, "Control Group", "Its cgroup path") \
	F(containerId, STRING, 0, "Container Identifier", "From the cgroup path") \
	F(podUid, STRING, 0, "Pod UID", "From the cgroup path") \
	F(processStartTime, TIME, 0, "Process Start Time", "When the process started") \
	F(podName, STRING, 0, "Pod Name", "From the node's container runtime or kubelet") \
	F(podNamespace, STRING, 0, "Pod Namespace", "From the node's container runtime or kubelet") \
	F(containerName, STRING, 0, "Container Name", "From the node's container runtime or kubelet") \
	F(image, STRING, 0, "Image", "The container's image, as its runtime names it") \
	F(service, STRING, 0, "Service", "What the JVM's settings call it; else its pod's workload, or its systemd unit") \
	F(serviceSource, STRING, 0, "Service Source", "The setting or label that gave the service, or systemd-unit; pod-name if it is inferred from that")

#define EVENT_FIELDS_jvm_exit(F) \
	FIELDS_INSTANT(F) \
	F(exitCode, INTEGER, 0, "Exit Code", "Unset if a signal killed it") \
	F(signal, INTEGER, 0, "Signal", "The signal that killed it; unset if it exited") \
	F(orderly, BOOLEAN, 0, "Orderly", "The JVM was seen to reach the step of its shutdown that unloads agents") \
	F(cause, STRING, 0, "Cause", "exit, signal, crash or oom-kill; unset if not known") \
	F(killerPid, INTEGER, 0, "Killer PID", "The process that sent the signal which ended it, as the host sees it") \
	F(killerUid, INTEGER, 0, "Killer UID", "That process's real uid") \
	F(killerCommand, STRING, OPTIONS, "Killer Command", "Its command line; or its name in brackets, if that could not be read") \
	F(residentBytes, INTEGER, BYTES, "Resident Size", "The kernel's RSS as it died") \
	F(oomScope, STRING, 0, "OOM Scope", "For an oom-kill, whose memory ran out: cgroup or host") \
	F(limit, INTEGER, BYTES, "Limit", "For a cgroup's oom-kill, that cgroup's limit")

#define EVENT_FIELDS_gap(F) \
	FIELDS_TIMED(F) \
	F(reason, STRING, 0, "Reason", "ring-overflow, late-start, collector-down, disk-full, map-full, unsupported, clock-step, expired, damaged-file, output-blocked or left-running") \
	F(count, INTEGER, 0, "Count", "How many records were lost; unset if not known") \
	F(detail, STRING, 0, "Detail", "What is missing, and why") \
	F(evidence, STRING, 0, "Evidence", "recovered, if all the agents and envs that outlived it were read from memory") \
	F(sparesAgents, BOOLEAN, 0, "Spares Agents", "No agent call and no JVMTI env was missed in it, so the list of agents is complete") \
	F(scope, STRING, 0, "Scope", "Without a pid: all, if it may concern any JVM, or unwatched, if it concerns only processes that were missed")

#define EVENT_FIELDS_finding(F) \
	FIELDS_INSTANT(F) \
	F(rule, STRING, 0, "Rule", "The rule's name") \
	F(severity, STRING, 0, "Severity", "ok, info, warning, or na if the recording cannot tell") \
	F(count, INTEGER, 0, "Count", "How many cases the rule found") \
	F(summary, STRING, 0, "Summary", "What was found, with the evidence") \
	F(advice, STRING, 0, "Advice", "What to do about it; for na, how to find out") \
	F(site, STRING, 0, "Site", "The code that native-growth names first: its innermost frames outside the JDK")
/* clang-format on */
