// Package luatext prepares the text of a Lua file for the parser.
package luatext

import "strings"

// Plain drops a byte order mark and the text of a first line that starts with
// "#!", as Lua's own loader does. Every line keeps its number.
func Plain(chunk string) string {
	chunk = strings.TrimPrefix(chunk, "\ufeff")
	if !strings.HasPrefix(chunk, "#!") {
		return chunk
	}
	if end := strings.IndexAny(chunk, "\r\n"); end >= 0 {
		return chunk[end:]
	}
	return ""
}
