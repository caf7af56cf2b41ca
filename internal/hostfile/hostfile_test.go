package hostfile

import (
	"slices"
	"strings"
	"testing"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := []string{"a.example:7000", "[::1]:1", "Db@10.0.0.2:7000"}
	for _, text := range []string{
		"a.example:7000\n[::1]:1\nDb@10.0.0.2:7000",
		"\ufeff# replicas\r\nA.Example:7000\r\n\r\n\t[::1]:01  # spare\r\nDb@10.0.0.2:7000\u00a0\r\n",
		"a.example:7000\r[::1]:1\rDb@10.0.0.2:7000\r",
	} {
		if got, err := parse("hosts", text); !slices.Equal(got, want) {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}

func TestGRPCServers(t *testing.T) {
	want := []string{"grpc://a.example:443", "a@grpc://[::1]:1?authority=a", "grpc+plaintext://unix:/run/A.sock"}
	if got, err := parse("hosts", strings.Replace(strings.Join(want, "\n"), "a.example", "A.Example", 1)); !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	for _, bad := range []string{"grpc://a", "https://a:443", "a:1?authority=b", "unix:/run/a.sock"} {
		if got, err := parse("hosts", bad); err == nil {
			t.Errorf("%q gave %q", bad, got)
		}
	}
}

func TestEveryBadLineIsNamed(t *testing.T) {
	_, err := parse("hosts", "a:1\nb\n\nc:http\nd:1 e:1\n:1\nf,g:1\na\x00:\x001")
	for _, want := range []string{`hosts:2: "b"`, "hosts:4: \"c:http\": the port", "hosts:5:", "hosts:6:", "hosts:7:", "not UTF-8"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v lacks %q", err, want)
		}
	}
	if _, err := parse("hosts", "# nobody\n"); err == nil {
		t.Error("an empty list was accepted")
	}
}
