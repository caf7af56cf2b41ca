package memberlist

import (
	"context"
	"log/slog"
	"strings"
)

// A logWriter turns memberlist's lines, such as "[WARN] memberlist: text", into records.
type logWriter struct{ log *slog.Logger }

func (w logWriter) Write(line []byte) (int, error) {
	level, text := slog.LevelWarn, strings.TrimSpace(string(line))
	if tag, rest, tagged := strings.Cut(text, "] "); tagged && strings.HasPrefix(tag, "[") {
		text = strings.TrimPrefix(rest, "memberlist: ")
		// Its errors are about lost packets, from which gossip recovers, so they are logged as warnings.
		switch tag {
		case "[DEBUG":
			level = slog.LevelDebug
		case "[INFO":
			level = slog.LevelInfo
		}
	}
	w.log.Log(context.Background(), level, "rpcgen: memberlist reports", "detail", text)
	return len(line), nil
}
