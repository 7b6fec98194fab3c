package remote

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
)

var (
	errReplaced = permanent{errors.New("the file was replaced or removed while it was being read; " +
		"run again once its upload has finished, or restore from a name that does not change")}
	errHTML = permanent{errors.New("the server sent an HTML page in place of the archive, such as a login or a preview page; " +
		"use the link that downloads the file itself, with any token that it needs")}
	errNoRanges = permanent{errors.New("the server does not serve byte ranges, which a directory archive needs; " +
		"download the directory, or serve it as one tar file")}
)

// permanent marks an error that another try would not cure.
type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// Permanent marks an error of an [Address] as not worth another try.
func Permanent(err error) error { return permanent{err} }

// isUnreachable reports the failures that a mistyped host or port gives.
func isUnreachable(err error) bool {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return dns.IsNotFound
	}
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "dial" || op.Op == "proxyconnect")
}

// A Refusal is an answer other than success.
type Refusal struct {
	Status int
	Code   string // S3's or Azure's name for the error, if any
	Region string // where the bucket is, if the server said

	expired    bool
	retryAfter time.Duration
}

// maxRefusalBody bounds what is read of an error page.
const maxRefusalBody = 64 << 10

// readRefusal keeps only single words of the body. The rest may quote the request's secrets.
func readRefusal(response *http.Response) *Refusal {
	var body struct{ Code, Message, Region, Details, AuthenticationErrorDetail string }
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalBody))
	_ = xml.Unmarshal(text, &body) // most servers send something else
	said := strings.ToLower(body.Code + body.Message + body.Details + body.AuthenticationErrorDetail)
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return &Refusal{
		Status: response.StatusCode, Code: word(body.Code), Region: word(cmp.Or(response.Header.Get("X-Amz-Bucket-Region"), body.Region)),
		expired:    strings.Contains(said, "expired") || strings.Contains(said, "time frame") || strings.Contains(said, "signed expiry"),
		retryAfter: time.Duration(seconds) * time.Second,
	}
}

// word returns s if it is one short word, and otherwise nothing.
func word(s string) string {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"
	if len(s) > 64 || strings.Trim(s, letters) != "" {
		return ""
	}
	return s
}

// WrongRegion reports that the request was meant for another region than the bucket's.
func (r *Refusal) WrongRegion() bool {
	switch r.Code {
	case "PermanentRedirect", "IllegalLocationConstraintException":
		return true
	case "AuthorizationHeaderMalformed", "AuthorizationQueryParametersError":
		return r.Region != ""
	}
	return false
}

func (r *Refusal) archived() bool { return r.Code == "InvalidObjectState" || r.Code == "BlobArchived" }

// IsArchived reports whether a file was refused for being in cold storage.
func IsArchived(err error) bool {
	refusal, refused := errors.AsType[*Refusal](err)
	return refused && refusal.archived()
}

// Expired reports that the signature or the credentials were valid once.
func (r *Refusal) Expired() bool { return r.expired }

// isTooMany reports the answers by which servers limit their clients.
func isTooMany(err error) bool {
	r, refused := errors.AsType[*Refusal](err)
	return refused && (r.Status == http.StatusTooManyRequests || r.Status == http.StatusServiceUnavailable)
}

func (r *Refusal) transient() bool {
	return r.Status == http.StatusTooManyRequests || r.Status == http.StatusRequestTimeout || r.Code == "RequestTimeout" ||
		r.Status >= http.StatusInternalServerError && r.Status != http.StatusNotImplemented
}

// Is matches fs.ErrNotExist and fs.ErrPermission.
func (r *Refusal) Is(target error) bool {
	return target == fs.ErrNotExist && r.Status == http.StatusNotFound && r.Code != "NoSuchBucket" ||
		target == fs.ErrPermission && r.Status == http.StatusForbidden && !r.archived() && !r.expired
}

func (r *Refusal) Error() string {
	answer := strings.TrimSpace(fmt.Sprintf("%d %s", r.Status, http.StatusText(r.Status)))
	if r.Code != "" {
		answer += ", " + r.Code
	}
	if cause, cure := r.explain(); cause != "" {
		return fmt.Sprintf("%s (%s); %s", cause, answer, cure)
	}
	return "the server answered " + answer
}

func (r *Refusal) explain() (cause, cure string) {
	switch {
	case r.archived():
		return "the object is in an archive storage class, such as Glacier", `restore it to a readable class first, as "aws s3api restore-object" does`
	case r.WrongRegion():
		return "the bucket is in " + cmp.Or(r.Region, "another region") + ", not in the region that was asked", "set AWS_REGION to the bucket's, and sign any URL again"
	case r.Code == "RequestTimeTooSkewed":
		return "this machine's clock differs too much from the server's", "set the clock"
	case r.expired:
		return "the signature or the session token has expired", "get a new one that lasts for the whole restore; --resume goes on from where a run stopped"
	case r.Code == "SignatureDoesNotMatch":
		return "the signature is wrong", "check the secret key, or put a signed URL in single quotes so that the shell passes all of it"
	case r.Code == "InvalidAccessKeyId":
		return "the server does not know the access key", "check AWS_ACCESS_KEY_ID, AWS_PROFILE and AWS_ENDPOINT_URL"
	case r.Code == "NoSuchBucket":
		return "there is no such bucket", "check its name, and AWS_ENDPOINT_URL"
	case r.Status == http.StatusNotFound:
		return "there is no such file", "check the name, in which case matters"
	case r.Status == http.StatusUnauthorized:
		return "the server wants a login", "give it as https://USER:PASSWORD@HOST/PATH, or use a signed URL"
	case r.Status == http.StatusForbidden:
		return "access is denied", "check that the credentials may read this file, and that a signed URL is whole and has not expired; " +
			"S3 also says this of a wrong name, to those who may not list the bucket"
	case r.Status == http.StatusProxyAuthRequired:
		return "the proxy wants a login", "give it in HTTPS_PROXY or HTTP_PROXY, as http://USER:PASSWORD@HOST:PORT"
	}
	return "", ""
}
