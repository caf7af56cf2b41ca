package events

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// CheckName checks the name of a component, a subscription or a type, as what says. Like
// every check in this package, it fails with InvalidArgument.
func CheckName(what, name string) error {
	if len(name) > MaxName {
		return invalid("the %s %.32q... has %d bytes, and the limit is %d", what, name, len(name), MaxName)
	}
	if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return invalid("the %s %q has a control character, or is not UTF-8", what, name)
	}
	return nil
}

// CheckPattern checks a topic that may have wildcards.
func CheckPattern(pattern string) error {
	if err := CheckName("topic", pattern); err != nil {
		return err
	}
	for rest, more := pattern, true; more; {
		var word string
		word, rest, more = strings.Cut(rest, ".")
		switch {
		case word == "":
			return invalid("the topic %q has an empty word", pattern)
		case strings.ContainsFunc(word, unicode.IsSpace):
			return invalid("the topic %q has white space", pattern)
		case len(word) > 1 && hasWildcard(word):
			return invalid("the topic %q has a wildcard that is not a whole word", pattern)
		case word == ">" && more:
			return invalid("the topic %q goes on after >", pattern)
		}
	}
	return nil
}

// CheckTopic checks a topic that is published on.
func CheckTopic(topic string) error {
	if err := CheckPattern(topic); err != nil || !hasWildcard(topic) {
		return err
	}
	return invalid("cannot publish on %q, which has a wildcard", topic)
}

// hasWildcard reports whether pattern stands for more than one topic.
func hasWildcard(pattern string) bool { return strings.ContainsAny(pattern, "*>") }

// Match reports whether pattern stands for topic.
func Match(pattern, topic string) bool {
	for {
		want, patternRest, patternGoesOn := strings.Cut(pattern, ".")
		word, topicRest, topicGoesOn := strings.Cut(topic, ".")
		switch {
		case want == ">":
			return true
		case want != "*" && want != word, patternGoesOn != topicGoesOn:
			return false
		case !patternGoesOn:
			return true
		}
		pattern, topic = patternRest, topicRest
	}
}
