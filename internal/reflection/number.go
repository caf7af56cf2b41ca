package reflection

import (
	"regexp"
	"strconv"
	"strings"
)

var decimal = regexp.MustCompile(`^(-?)(\d+)(?:\.(\d+))?(?:[eE]([-+]?\d+))?$`)

// wholeNumber returns a number such as 12.0 or 1e6 in plain digits, if it is
// whole and may fit 64 bits. It returns any other text as it is.
func wholeNumber(text string) string {
	const maxDigits = 20
	if !strings.ContainsAny(text, "-.eE") {
		return text
	}
	parts := decimal.FindStringSubmatch(text)
	if parts == nil {
		return text
	}
	sign, fraction := parts[1], parts[3]
	all := strings.TrimLeft(parts[2]+fraction, "0")
	digits := strings.TrimRight(all, "0")
	if digits == "" {
		return "0"
	}
	exponent, _ := strconv.ParseInt(parts[4], 10, 48) // none is 0, and one out of range is the nearest in it
	zeros := exponent + int64(len(all)-len(digits)-len(fraction))
	if zeros < 0 || zeros+int64(len(digits)) > maxDigits {
		return text
	}
	return sign + digits + strings.Repeat("0", int(zeros))
}
