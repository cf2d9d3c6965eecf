#include <boost/algorithm/string/join.hpp>

#include "frameworks/shell/reader.h"
#include "scenario/loading/unknown.h"
#include "tests/scenario/support.h"

namespace shardlab::test {
namespace {

/// The words after `go --` in the script's last command.
std::string words_of(const std::string& script, const frameworks::ScriptVariables& given = {}) {
  const Names words = frameworks::read_shell(script, "job.sh", given).back().words;
  const std::string text = boost::join(Names(words.begin() + 2, words.end()), "|");
  return is_unknown(text) ? "? " + unknown_name(text) : text;
}

TEST(Shell, ExpandsAsBashDoes) {
  for (const auto& [script, words] : std::vector<std::pair<std::string, std::string>>{
           {"A='x  y'; go -- $A \"$A\" '$A' \\$A", "x|y|x  y|$A|$A"},
           {"E=; go -- ${U:-1} ${E:-2} ${E-3} ${U:-${V:-\"4\"}} ${U:=5} $U ${U:+6}", "1|2|4|5|5|6"},
           {"N=3; go -- $((N*2+1)) $(( ($N+1)**2 / 5 )) $((N>2?7:8)) $[N-1] $(expr $N \\* 4)", "7|3|7|2|12"},
           {"A=(a \"b c\" # it's\n d); A+=(e); go -- \"${A[@]}\" ${A[1]} ${#A[@]}", "a|b c|d|e|b|c|4"},
           {"A=\"a \\\n b\"; A+=\" c\"\ngo -- $A \\\n d#e # f", "a|b|c|d#e"},
           {"M=b; if [ $M = a ]; then X=1; elif [[ $M == b* && 2 -gt 1 ]]; then X=2; else X=3; fi; go -- $X", "2"},
           {"M=7B; case $M in 1B) X=1;; 6B|7B) X=2;; *) exit 1;; esac; go -- $X", "2"},
           {"[ -z \"$X\" ] && X=4; [ $X = 5 ] || Y=6; go -- $X $Y", "4|6"},
           {"f() { go -- $1 \"$2\"; }\nf a 'b c'", "a|b c"},
           {"cat <<EOF >c.json\nit's --x\nEOF\nC='go -- \"a b\"'; eval $C > log 2>&1 &", "a b"},
           {"D=<Specify path>_text; go -- <A B> \"$D\" <in >out", "<A B>|<Specify path>_text"},
           {"(exit 1); go -- on", "on"},
           {"X=1; let X+=2; ((X*=2)); (X=9); go -- $X\nexit\ngo -- never", "6"}}) {
    EXPECT_EQ(words_of(script), words) << script;
  }
}

TEST(Shell, MovesAndHidesTheScriptsArguments) {
  const frameworks::ScriptVariables given = {{"1", "a"}, {"2", "b"}, {"3", "c"}};
  EXPECT_EQ(words_of("shift; go -- $1 $#", given), "b|2");
  EXPECT_EQ(words_of("shift 2; shift 5; go -- $@", given), "c");
  EXPECT_EQ(words_of("f() { X=$1; }; f x; go -- $X $1", given), "x|a");
}

TEST(Shell, NamesWhatOnlyRunningWouldGive) {
  EXPECT_EQ(words_of("N=$(nproc); go -- $((N * 2))"), "? $N (the output of `nproc`)");
  EXPECT_EQ(words_of("go -- $SLURM_NNODES"), "? $SLURM_NNODES");
  EXPECT_EQ(words_of("X=1\nif [ -d a ]; then X=2; fi; go -- $X"), "? $X (the test on line 2)");
  EXPECT_EQ(words_of(". conf/absent.sh; go -- ${N:-1}"), "? $N (from the missing absent.sh)");
  EXPECT_EQ(words_of(". venv/bin/activate; go -- ${N:-1}"), "1");
  EXPECT_THAT(words_of("go -- $((1 / 0))"), HasSubstr("? the result of"));
}

TEST(Shell, RunsNothing) {
  const ScratchFolder folder;
  const std::string mark = "'" + (folder.path() / "mark").string() + "'";
  words_of("touch " + mark + "; X=$(touch " + mark + "); echo > " + mark + "; go -- `touch " + mark + "`");
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST(Shell, RefusesBrokenAndEndlessScripts) {
  EXPECT_THAT(refusal_of([] { words_of("A=1\nB=\"x"); }), HasSubstr("job.sh:2: this \" is never closed"));
  EXPECT_THAT(refusal_of([] { words_of("if true; then A=1"); }), HasSubstr("expected `fi`"));
  EXPECT_THAT(refusal_of([] { words_of("f() { f; }; f"); }), HasSubstr("nested"));
  EXPECT_THAT(refusal_of([] { words_of("function"); }), HasSubstr("needs a name"));
  std::string doubling = "A=x\n";
  for (int i = 0; i < 40; ++i) doubling += "A=$A$A\n";
  EXPECT_THAT(refusal_of([&] { words_of(doubling); }), HasSubstr("the limit"));
}

}  // namespace
}  // namespace shardlab::test
