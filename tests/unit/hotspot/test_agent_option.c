#include "support/check.h"

#include "hotspot/agent_option.h"
#include "util/text.h"

#define PLACES(major, command_line, environment)                                            \
	{                                                                                   \
		command_line, environment, sizeof(command_line), sizeof(environment), major \
	}

static void an_option_is_traced_to_where_it_was_given(void **state)
{
	static const struct {
		struct option_places places;
		struct agent_option option;
		const char *source;
	} cases[] = {
		{PLACES(17, "java\0-agentlib:a=x", ""), {"a", "x"}, "command-line"},
		{PLACES(17, "javac\0-J-Xruna:x=y", ""), {"a", "x=y"}, "command-line"},
		{PLACES(17, "java\0-agentlib:ab\0-agentlib:a=x", ""), {"a"}, "other"},
		{PLACES(17, "java\0-agentlib:a=xyz", ""), {"a", "x" TEXT_CUT_MARK}, "command-line"},
		{PLACES(17, "java", "A=b\0_JAVA_OPTIONS= -Da\t-javaagent:'a b.jar'=\"'\""),
		 {"instrument", "a b.jar='"},
		 "_JAVA_OPTIONS"},
		{PLACES(17, "java", "JAVA_TOOL_OPTIONS_OLD=-agentlib:a"), {"a"}, "other"},
		{PLACES(17, "java\0-Xruna", "JDK_JAVA_OPTIONS=-Xruna"), {"a"}, "JDK_JAVA_OPTIONS"},
		{PLACES(17, "java\0-Xruna", "JDK_JAVA_OPTIONS=-Xruna"),
		 {"a", "", 1},
		 "command-line"},
		{PLACES(8, "java\0-Xruna", "JDK_JAVA_OPTIONS=-Xruna"), {"a"}, "command-line"},
		{PLACES(17, "java\0@file", ""), {"a"}, "command-line"},
		{PLACES(8, "java\0@file", ""), {"a"}, "other"},
		{PLACES(17, "java", "JAVA_TOOL_OPTIONS=-XX:VMOptionsFile=f"),
		 {"a"},
		 "JAVA_TOOL_OPTIONS"},
		{PLACES(17, "java\0@file", "JDK_JAVA_OPTIONS=@file"), {"a"}, "other"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *source = agent_option_source(&cases[i].option, &cases[i].places);

		if (!text_equals(source, cases[i].source))
			fail_msg("case %zu gave %s", i, source);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_option_is_traced_to_where_it_was_given)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
