package textfile

import "testing"

func TestCheck(t *testing.T) {
	for _, text := range []string{"", "plain\r\n", "\ufeffGröße \ufffd"} {
		if err := Check("f", []byte(text)); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
	for text, cause := range map[string]string{
		"\xff\xfea\x00":     "0xff in line 1",
		"a\x00\n\x00":       "0x00 in line 1",
		"a\n// Gr\xf6\n":    "0xf6 in line 2",
		"a\n\ncut \xe2\x82": "0xe2 in line 3",
	} {
		want := "f is not UTF-8 text (byte " + cause + "): convert it to UTF-8"
		if err := Check("f", []byte(text)); err == nil || err.Error() != want {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
