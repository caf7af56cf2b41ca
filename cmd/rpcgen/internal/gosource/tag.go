package gosource

import (
	"reflect"
	"regexp"
	"strings"

	"github.com/rpcgen/rpcgen/internal/schema"
)

// A tag is what a field's rpc tag says.
type tag struct {
	name     string
	skip     bool
	critical bool
	optional bool
}

// brokenTag finds an rpc key that reflect overlooks, which would send a field that the user meant to leave out.
var brokenTag = regexp.MustCompile(`(?i)(^|["\s,;])rpc\s*:`)

// parseTag reads the rpc key of a field's whole tag.
func parseTag(text string) (tag, *fault) {
	value, ok := reflect.StructTag(text).Lookup("rpc")
	if !ok && brokenTag.MatchString(text) {
		return tag{}, faultf("write it as `rpc:\"name\"` or `rpc:\"-\"`, with one space between keys", "malformed tag %#q", text)
	}
	return parseTagValue(value)
}

func parseTagValue(value string) (tag, *fault) {
	if value == "-" {
		return tag{skip: true}, nil
	}
	name, option, comma := strings.Cut(value, ",")
	if name != "" && !schema.IsIdentifier(name) {
		return tag{}, faultf("use ASCII letters, digits and underscores", "the name %q in the rpc tag is not an identifier", name)
	}
	if meant := strings.ToLower(name); !comma && (meant == "critical" || meant == "optional") {
		return tag{}, faultf(`write ",`+meant+`" for the option; for the name, which a field must keep if a released lock has it, write "`+name+`," or "`+name+`,`+meant+`"`,
			"the rpc tag %q has no comma, so it would name the field and not make it %s", name, meant)
	}
	switch option {
	case "", "critical", "optional":
		return tag{name: name, critical: option == "critical", optional: option == "optional"}, nil
	case "critical,optional", "optional,critical":
		return tag{}, faultf("keep one", "the rpc tag says both critical and optional")
	}
	return tag{}, faultf("the options are critical and optional", "unknown option %q in the rpc tag", option)
}
