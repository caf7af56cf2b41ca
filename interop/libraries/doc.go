// Package libraries checks that the types of Kubernetes, go-github, oauth2 and Stripe travel.
// Their stubs have some 40,000 lines, so the test generates them for the program in testdata.
package libraries
