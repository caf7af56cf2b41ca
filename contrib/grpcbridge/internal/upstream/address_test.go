package upstream

import "testing"

func TestNamesOfAnAddress(t *testing.T) {
	for _, c := range []struct {
		address    string
		has, lacks []string
	}{
		{"Store.test:443", []string{"store.test", "store.test.:443"}, []string{"store.test:80", "test", "unix:/store.test"}},
		{"10.0.0.2:443?authority=store.test:443", []string{"10.0.0.2", "store.test", "store.test:443"}, []string{"10.0.0.3"}},
		{"[fe80::1%eth0]:1", []string{"[fe80::1%eth0]"}, []string{"[fe80::1]"}},
		{"unix:///run/a.sock", []string{"unix:/run/a.sock"}, []string{"unix:/run/b.sock", "unix"}},
		{"unix:443", []string{"unix"}, nil},
	} {
		a, err := ParseAddress(c.address)
		if err != nil {
			t.Fatal(err)
		}
		for want, names := range map[bool][]string{true: c.has, false: c.lacks} {
			for _, name := range names {
				if !IsName(name) || a.Has(name) != want {
					t.Errorf("%s has %s: want %v", c.address, name, want)
				}
			}
		}
	}
}

func TestBadAddresses(t *testing.T) {
	for _, bad := range []string{"", "a", ":1", "a:b", "a:1/b", "a:1?b=c", "a:1?authority=", "a:1?authority=b/c", "unix:"} {
		if a, err := ParseAddress(bad); err == nil {
			t.Errorf("%q gave %+v", bad, a)
		}
	}
}
