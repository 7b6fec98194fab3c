// Package s3 lets package restore read s3:// URLs. Import it for that effect:
//
//	import _ "github.com/pgrush/pgrush/restore/s3"
//
// It is a package of its own so that other programs need not link the AWS SDK.
// Credentials, profiles, regions and endpoints are found as the AWS CLI finds
// them, and only once such a URL is opened.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/pgrush/pgrush/restore/internal/source/store/remote"
)

func init() { remote.NewS3Address = newAddress }

// defaultRegion is where the AWS CLI first asks for a bucket when no region is set.
const defaultRegion = "us-east-1"

func newAddress(ctx context.Context, client *remote.Client, name, key string) (remote.Address, error) {
	cfg, err := config.LoadDefaultConfig(ctx, config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fmt.Errorf("could not load the AWS configuration: %w; check AWS_PROFILE and ~/.aws/config", err)
	}
	return address{newBucket(ctx, client, cfg, name), key}, nil
}

// bucket sends the requests for one bucket. The SDK addresses and signs them.
// Package remote carries them, and does all retrying.
type bucket struct {
	name   string
	client *remote.Client
	api    *s3.Client
	region atomic.Value // a string; it changes if the server names another
	// noCredentials says why requests go unsigned, if they do.
	noCredentials error
	credentials   aws.CredentialsProvider
}

func newBucket(ctx context.Context, client *remote.Client, cfg aws.Config, name string) *bucket {
	b := &bucket{name: name, client: client}
	b.region.Store(cmp.Or(cfg.Region, defaultRegion))
	if own, ok := cfg.HTTPClient.(*awshttp.BuildableClient); ok {
		if tls := own.GetTransport().TLSClientConfig; tls != nil && tls.RootCAs != nil {
			client.Trust(tls.RootCAs) // from AWS_CA_BUNDLE or the profile's ca_bundle
		}
	}
	if _, err := cfg.Credentials.Retrieve(ctx); err != nil {
		b.noCredentials, cfg.Credentials = withoutSecrets(err), aws.AnonymousCredentials{}
		client.Info("no AWS credentials were found: reading the bucket as a public one")
	}
	b.credentials = cfg.Credentials
	b.api = s3.NewFromConfig(cfg, func(o *s3.Options) {
		o.HTTPClient, o.Retryer, o.RetryMaxAttempts = client, aws.NopRetryer{}, 0
		o.UsePathStyle = o.BaseEndpoint != nil                                    // other stores seldom have a host name for each bucket
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired // a range has no checksum
		o.APIOptions = append(o.APIOptions, signPlainly)
	})
	return b
}

// withoutSecrets hides what a credential_process printed, which the SDK quotes.
func withoutSecrets(err error) error {
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		return errors.New("the profile's credential_process failed")
	}
	return err
}

// signPlainly takes the SDK's own additions out of a request before it is
// signed. Google Cloud Storage changes or ignores them, and then rejects the signature.
func signPlainly(stack *middleware.Stack) error {
	strip := func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
		if request, ok := in.Request.(*smithyhttp.Request); ok {
			for _, name := range []string{"Accept-Encoding", "Amz-Sdk-Invocation-Id", "Amz-Sdk-Request"} {
				request.Header.Del(name)
			}
			query := request.URL.Query()
			query.Del("x-id")
			request.URL.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
		}
		return next.HandleFinalize(ctx, in)
	}
	return stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc("SignPlainly", strip), "Signing", middleware.Before)
}

// call runs an operation in the bucket's region. Like the AWS CLI, it follows
// a server that says that the bucket is in another.
func call[In, Out any](ctx context.Context, b *bucket, operation func(context.Context, In, ...func(*s3.Options)) (Out, error), in In) (Out, error) {
	region := b.region.Load().(string)
	inRegion := func(o *s3.Options) { o.Region = region }
	out, err := operation(ctx, in, inRegion)
	if refusal, ok := errors.AsType[*remote.Refusal](err); ok && refusal.WrongRegion() && refusal.Region != "" {
		if b.region.CompareAndSwap(region, refusal.Region) {
			b.client.Info(fmt.Sprintf("the bucket is in %s, not %s: asking there; AWS_REGION=%[1]s saves this request", refusal.Region, region))
		}
		region = refusal.Region
		out, err = operation(ctx, in, inRegion)
	}
	if b.renewCredentials(err) {
		out, err = operation(ctx, in, inRegion)
	}
	return out, b.explain(err)
}

// renewCredentials follows a request and its error. The SDK renews only those that have told it when they expire.
func (b *bucket) renewCredentials(err error) bool {
	refusal, refused := errors.AsType[*remote.Refusal](err)
	cache, cached := b.credentials.(*aws.CredentialsCache)
	if !refused || !refusal.Expired() || !cached {
		return false
	}
	cache.Invalidate()
	return true
}

// explain takes the SDK's wrapping off an error.
func (b *bucket) explain(err error) error {
	if err == nil {
		return nil
	}
	if sending, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		err = sending.Err
		if b.noCredentials != nil && errors.Is(err, fs.ErrPermission) {
			return notPublic{refusal: err, cause: b.noCredentials}
		}
		return err
	}
	if _, answered := errors.AsType[*smithyhttp.ResponseError](err); answered {
		return err // a listing broke off
	}
	return remote.Permanent(withoutSecrets(err)) // the request could not be addressed or signed
}

// notPublic is the refusal of a request that went unsigned.
type notPublic struct{ refusal, cause error }

func (e notPublic) Unwrap() error { return e.refusal }

func (e notPublic) Error() string {
	return fmt.Sprintf("the object is not public (403 Forbidden), and no AWS credentials were found (%v); "+
		`set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or run "aws sso login"`, e.cause)
}

// address is a key or a prefix.
type address struct {
	bucket *bucket
	key    string
}

// String cuts off what looks like a query, in case a signed URL's was pasted after the key.
func (a address) String() string {
	key, _, _ := strings.Cut(a.key, "?")
	return "s3://" + a.bucket.name + "/" + key
}

func (a address) prefix() string {
	if a.key == "" || strings.HasSuffix(a.key, "/") {
		return a.key
	}
	return a.key + "/"
}

func (a address) Child(name string) remote.Address { return address{a.bucket, a.prefix() + name} }

func (a address) Parent() remote.Address {
	return address{a.bucket, a.key[:strings.LastIndex(a.key, "/")+1]}
}

func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

func (a address) Get(ctx context.Context, r remote.Request) (*http.Response, error) {
	out, err := call(ctx, a.bucket, a.bucket.api.GetObject, &s3.GetObjectInput{
		Bucket: &a.bucket.name, Key: &a.key, Range: optional(r.Range), IfMatch: optional(r.IfMatch),
	})
	if err != nil {
		return nil, err
	}
	response := awsmiddleware.GetRawResponse(out.ResultMetadata).(*smithyhttp.Response).Response
	response.Body = out.Body
	return response, nil
}

func (a address) List(ctx context.Context, token string) (remote.Page, error) {
	prefix := a.prefix()
	out, err := call(ctx, a.bucket, a.bucket.api.ListObjectsV2, &s3.ListObjectsV2Input{
		Bucket: &a.bucket.name, Prefix: &prefix, Delimiter: aws.String("/"), ContinuationToken: optional(token),
		EncodingType: types.EncodingTypeUrl, // XML cannot hold every character that a key can
	})
	if err != nil {
		return remote.Page{}, err
	}
	page := remote.Page{Files: map[string]remote.Version{}, Next: aws.ToString(out.NextContinuationToken)}
	nameOf := func(listed *string) string {
		key := aws.ToString(listed)
		if decoded, err := url.QueryUnescape(key); err == nil && out.EncodingType == types.EncodingTypeUrl {
			key = decoded
		}
		return strings.TrimPrefix(key, prefix)
	}
	for _, object := range out.Contents {
		version := remote.Version{Size: aws.ToInt64(object.Size), ETag: aws.ToString(object.ETag)}
		if object.LastModified != nil {
			version.Modified = object.LastModified.UTC().Format(http.TimeFormat)
		}
		page.Files[nameOf(object.Key)] = version
	}
	for _, folder := range out.CommonPrefixes {
		page.Folders = append(page.Folders, strings.TrimSuffix(nameOf(folder.Prefix), "/"))
	}
	return page, nil
}
