package memberlist

import (
	"log"
	"log/slog"
	"strings"
	"testing"
)

func TestMemberlistsLinesKeepTheirLevels(t *testing.T) {
	for line, want := range map[string]string{
		"[DEBUG] memberlist: a": `level=DEBUG msg="rpcgen: memberlist reports" detail=a`,
		"[INFO] memberlist: b":  `level=INFO msg="rpcgen: memberlist reports" detail=b`,
		"[ERR] memberlist: c":   `level=WARN msg="rpcgen: memberlist reports" detail=c`,
		"from [::1] d":          `level=WARN msg="rpcgen: memberlist reports" detail="from [::1] d"`,
	} {
		var got strings.Builder
		log.New(logWriter{slog.New(slog.NewTextHandler(&got, &slog.HandlerOptions{Level: slog.LevelDebug}))}, "", 0).Print(line)
		if !strings.HasSuffix(got.String(), want+"\n") {
			t.Errorf("%q gave %s", line, &got)
		}
	}
}
