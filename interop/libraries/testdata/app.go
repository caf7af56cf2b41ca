// Package app sends the types of well-known modules.
package app

import (
	"github.com/google/go-github/v75/github"
	"github.com/stripe/stripe-go/v82"
	"golang.org/x/oauth2"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// Only their own packages can reach these.
//
//rpcgen:field oauth2.Token.raw -
//rpcgen:field oauth2.Token.expiryDelta -
//rpcgen:field stripe.APIResponse.duration -

//rpcgen:message
type Pod = corev1.Pod

//rpcgen:message
type Deployment = appsv1.Deployment

//rpcgen:message
type Issue = github.Issue

//rpcgen:message
type Token = oauth2.Token

//rpcgen:message
type Customer = stripe.Customer

// A StripeError is among the things that a Customer can lead to, and has a cause.
//
//rpcgen:error
type StripeError = stripe.Error
