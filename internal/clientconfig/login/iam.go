package login

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-msk-iam-sasl-signer-go/signer"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"
	"github.com/twmb/franz-go/pkg/sasl"
	mskiam "github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
)

// globalRegion lets a role be assumed where no region is set.
const globalRegion = "aws-global"

// iam logs in to Amazon MSK, under AWS_MSK_IAM or with a signed URL as an OAUTHBEARER token.
type iam struct {
	bearer                             bool
	profile, stsRegion                 string
	roleARN, sessionName, externalID   string
	accessKey, secretKey, sessionToken string // To assume the role with.
	lease                              lease[awsAccess]
}

type awsAccess struct {
	aws.Credentials
	region string // From the environment or the profile.
}

func (s *settings) iam(bearer bool) (Login, error) {
	for _, key := range []string{"sasl.client.callback.handler.class", "sasl.login.callback.handler.class"} {
		if handler := s.Get(key); handler.Text != "" && !strings.HasPrefix(handler.Class(), "IAM") {
			handler.Note("Headway cannot run Java code, and uses the AWS SDK's credentials")
		}
	}
	option := func(name string) string { return s.options.Get(name).Text }
	m := &iam{bearer: bearer, profile: option("awsProfileName"), roleARN: option("awsRoleArn")}
	if m.roleARN != "" {
		m.sessionName = cmp.Or(option("awsRoleSessionName"), "headway")
		m.externalID = option("awsRoleExternalId")
		m.accessKey = option("awsRoleAccessKeyId")
		m.secretKey = option("awsRoleSecretAccessKey")
		m.sessionToken = option("awsRoleSessionToken")
		m.stsRegion = option("awsStsRegion")
	}
	m.lease.fetch = m.fetch
	return Login{Mechanism: m}, nil
}

// fetch starts from nothing each time: the SDK's own cache keeps credentials until they expire.
func (m *iam) fetch(ctx context.Context) (awsAccess, time.Time, error) {
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithSharedConfigProfile(m.profile), config.WithDefaultRegion(globalRegion), config.WithLogger(logging.Nop{}))
	if err != nil {
		return awsAccess{}, time.Time{}, err
	}
	access := awsAccess{region: cfg.Region}
	provider := cfg.Credentials
	if m.roleARN != "" {
		if m.accessKey != "" {
			cfg.Credentials = credentials.NewStaticCredentialsProvider(m.accessKey, m.secretKey, m.sessionToken)
		}
		cfg.Region = cmp.Or(m.stsRegion, cfg.Region)
		provider = stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), m.roleARN, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName = m.sessionName
			if m.externalID != "" {
				o.ExternalID = &m.externalID
			}
		})
	}
	access.Credentials, err = provider.Retrieve(ctx)
	if err != nil || !access.CanExpire {
		return access, time.Time{}, err
	}
	return access, access.Expires, nil
}

func (m *iam) Name() string {
	if m.bearer {
		return "OAUTHBEARER"
	}
	return "AWS_MSK_IAM"
}

func (m *iam) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	access, err := m.lease.get(ctx)
	if err != nil {
		// The SDK quotes the output of a credential_process that it cannot parse.
		reason, _, _ := strings.Cut(err.Error(), "process output")
		return nil, nil, fmt.Errorf("cannot get AWS credentials: %s", reason)
	}
	if !m.bearer {
		auth := mskiam.Auth{
			AccessKey: access.AccessKeyID, SecretKey: access.SecretAccessKey, SessionToken: access.SessionToken, UserAgent: "headway",
		}
		session, first, err := auth.AsManagedStreamingIAMMechanism().Authenticate(ctx, address)
		if err != nil {
			return nil, nil, fmt.Errorf("%w: set AWS_REGION", err)
		}
		return session, first, nil
	}
	token, err := access.token(ctx, address)
	if err != nil {
		return nil, nil, err
	}
	return oauth.Auth{Token: token}.AsMechanism().Authenticate(ctx, address)
}

var regionInHost = regexp.MustCompile(`\.([a-z]+(?:-[a-z]+)+-\d+)\.(?:vpce\.)?(?:amazonaws\.|api\.)`)

// token is a presigned URL, which the broker checks. Nothing is sent to it.
func (a awsAccess) token(ctx context.Context, address string) (string, error) {
	region := a.region
	if match := regionInHost.FindStringSubmatch(strings.ToLower(address)); match != nil {
		region = match[1]
	}
	if region == "" || region == globalRegion {
		return "", fmt.Errorf("cannot determine the region in %q: set AWS_REGION", address)
	}
	provider := credentials.StaticCredentialsProvider{Value: a.Credentials}
	token, _, err := signer.GenerateAuthTokenFromCredentialsProvider(ctx, region, provider)
	return token, err
}
