package pattern

import "regexp/syntax"

// A few characters such as (a{30}){30} compile to thousands of instructions, so patterns are sized before that.
const (
	// Budget is for all the patterns of a file, in instructions.
	Budget = 1_000_000
	// patternOverhead is what even the shortest takes.
	patternOverhead = 10
	// longestPattern bounds the parser itself, in which \pL takes kilobytes.
	longestPattern = 32 << 10

	// SizeAdvice says what to do about patterns that are over the Budget.
	SizeAdvice = "use fewer or simpler patterns, with * in place of counted repeats"
)

// expressionSize estimates the instructions that a regular expression compiles to.
func expressionSize(source string) (int, error) {
	if len(source) > longestPattern {
		return Budget + 1, nil
	}
	parsed, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return 0, err
	}
	return patternOverhead + instructions(parsed), nil
}

func instructions(node *syntax.Regexp) int {
	size := max(1, len(node.Rune))
	for _, sub := range node.Sub {
		size += instructions(sub)
	}
	return min(size*max(1, node.Min, node.Max), Budget+1)
}

// Size estimates the instructions that a pattern compiles to. It is 0 for one that Parse would call malformed.
func Size(typed string) int {
	source, err := asExpression(typed)
	if err != nil {
		return 0
	}
	size, _ := expressionSize(source)
	return size
}
