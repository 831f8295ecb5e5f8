"""Each linear policy against a plain transcription of its paper."""

import numpy as np
import pytest
from numpy.linalg import inv
from scipy import optimize, special, stats

from regretless.bandits import LinearThompson, LinUCB, LogisticThompson, SquareCB
from regretless.bandits.contextual.exploration import probability_of_best

ARMS, D, F = 3, 4, 2


def visits(count, with_arms, seed=0):
    """The visitor's features, each arm's, and each arm's reward."""
    random = np.random.default_rng(seed)
    own, shared = random.normal(size=(ARMS, D)), random.normal(size=F)
    for _ in range(count):
        x, f = random.normal(size=D), random.normal(size=(ARMS, F))
        rewards = random.random(ARMS) < special.expit(own @ x + with_arms * f @ shared)
        yield x, dict(enumerate(f)) if with_arms else None, rewards.astype(float)


def joint_vectors(x, features):
    """For each arm, the vector of a single linear model with every weight."""
    x = np.append(1, x)
    shared = [np.kron(f, x) for f in features.values()] if features else np.empty((ARMS, 0))
    return np.hstack([np.kron(np.eye(ARMS), x), shared])


def shares_of_best(means, covariance):
    draws = np.random.default_rng(1).multivariate_normal(means, covariance, 200_000)
    return np.bincount(draws.argmax(axis=1), minlength=len(means)) / len(draws)


def listed(by_arm):
    return np.array(list(by_arm.values()))


def test_linucb_is_algorithm_1():
    policy = LinUCB(ARMS, alpha=0.7, intercept=False, seed=1)
    A, b = [np.eye(D) for _ in range(ARMS)], np.zeros((ARMS, D))
    for x, _, rewards in visits(200, False):
        p = np.array([inv(A[a]) @ b[a] @ x + 0.7 * np.sqrt(x @ inv(A[a]) @ x) for a in range(ARMS)])
        decision = policy.decide(context=x)
        ties = np.isclose(p, p.max(), rtol=1e-12)
        a = decision.arm
        assert ties[a] and decision.probability == 1 / ties.sum()
        policy.update(decision, rewards[a])
        A[a] += np.outer(x, x)
        b[a] += rewards[a] * x


def test_linucb_with_arm_features_is_algorithm_2():
    policy, d, k = LinUCB(ARMS, alpha=0.7, seed=1), D + 1, (D + 1) * F
    A0, b0 = np.eye(k), np.zeros(k)
    A, B, b = [np.eye(d) for _ in range(ARMS)], np.zeros((ARMS, d, k)), np.zeros((ARMS, d))
    for context, features, rewards in visits(100, True):
        x, beta, means, p = np.append(1, context), inv(A0) @ b0, [], []
        for a in range(ARMS):
            z, theta = np.kron(features[a], x), inv(A[a]) @ (b[a] - B[a] @ beta)
            s = z @ inv(A0) @ z - 2 * z @ inv(A0) @ B[a].T @ inv(A[a]) @ x + x @ inv(A[a]) @ x
            s += x @ inv(A[a]) @ B[a] @ inv(A0) @ B[a].T @ inv(A[a]) @ x
            means.append(z @ beta + x @ theta)
            p.append(means[a] + 0.7 * np.sqrt(s))
        assert listed(policy.predict(context=context, arm_features=features)) == pytest.approx(
            means
        )
        decision = policy.decide(context=context, arm_features=features)
        a = decision.arm
        assert a == np.argmax(p)
        policy.update(decision, r := rewards[a])
        z = np.kron(features[a], x)
        A0 += B[a].T @ inv(A[a]) @ B[a]
        b0 += B[a].T @ inv(A[a]) @ b[a]
        A[a] += np.outer(x, x)
        B[a] += np.outer(x, z)
        b[a] += r * x
        A0 += np.outer(z, z) - B[a].T @ inv(A[a]) @ B[a]
        b0 += r * z - B[a].T @ inv(A[a]) @ b[a]


def ridge_after(policy, count, with_arms):
    """Play, and give the last visit with the ridge regression's means and covariance for it."""
    seen, paid = [], []
    *earlier, (x, features, _) = visits(count + 1, with_arms)
    for context, offers, rewards in earlier:
        decision = policy.decide(context=context, arm_features=offers)
        policy.update(decision, rewards[decision.arm])
        seen.append(joint_vectors(context, offers)[decision.arm])
        paid.append(rewards[decision.arm])
    seen, vectors = np.array(seen), joint_vectors(x, features)
    covariance = inv(np.eye(seen.shape[1]) + seen.T @ seen)
    asked = {"context": x, "arm_features": features}
    return asked, vectors @ covariance @ seen.T @ paid, vectors @ covariance @ vectors.T


@pytest.mark.parametrize(("with_arms", "tolerance"), [(False, 0.004), (True, 0.025)])
def test_linear_thompson_draws_as_sampled_weights_would(with_arms, tolerance):
    policy = LinearThompson(ARMS, v=2.0, seed=1)
    asked, means, covariance = ridge_after(policy, 25, with_arms)
    expected = shares_of_best(means, 4 * covariance)
    assert expected.max() < 0.8
    assert listed(policy.probabilities(**asked)) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("with_arms", [False, True])
def test_squarecb_weighs_by_inverse_gaps(with_arms):
    policy = SquareCB(ARMS, gamma=3.0, seed=1)
    asked, means, _ = ridge_after(policy, 48, with_arms)
    expected = 1 / (ARMS + 3.0 * 7 * (means.max() - means))
    expected[means.argmax()] += 1 - expected.sum()
    assert listed(policy.probabilities(**asked)) == pytest.approx(expected)


@pytest.mark.parametrize("with_arms", [False, True])
def test_logistic_thompson_is_algorithm_3(with_arms):
    policy, m, q = LogisticThompson(ARMS, alpha=1.5, ridge=2.0, seed=1), 0, 2.0
    for x, features, rewards in visits(20, with_arms):
        vectors = joint_vectors(x, features)
        decision = policy.decide(context=x, arm_features=features)
        policy.update(decision, rewards[decision.arm])
        v, y = vectors[decision.arm], 2 * rewards[decision.arm] - 1

        def gradient(w, m=m, q=q, v=v, y=y):
            return q * (w - m) - y * v * special.expit(-y * w @ v)

        m = optimize.root(gradient, np.zeros(len(v)), tol=1e-12).x
        q = q + v**2 * special.expit(m @ v) * special.expit(-m @ v)
    asked = {"context": x, "arm_features": features}
    assert listed(policy.predict(**asked)) == pytest.approx(special.expit(vectors @ m))
    expected = shares_of_best(vectors @ m, 1.5**2 * (vectors / q) @ vectors.T)
    assert listed(policy.probabilities(**asked)) == pytest.approx(expected, abs=0.025)


@pytest.mark.parametrize("deviations", [(1, 1), (1e-4, 3), (0, 2), (1e-30, 1e-30)])
def test_the_probability_of_being_best_has_its_closed_form_for_two(deviations):
    spread = np.hypot(*deviations)
    found = probability_of_best(np.array([0, 0.8 * spread]), np.array(deviations, float))
    assert found == pytest.approx(stats.norm.cdf([-0.8, 0.8]), abs=0.001)


def test_features_that_appear_later_count_as_having_been_zero():
    late, early = LinUCB(2, seed=1), LinUCB(2, seed=1)
    random, names = np.random.default_rng(1), ["a", "b", "c"]
    for step in range(60):
        x, f = (
            dict(zip(names[: 1 + step // n], random.normal(size=3), strict=False)) for n in (20, 25)
        )
        zeros, arm, reward = dict.fromkeys(names, 0), step % 2, random.random()
        late.update(arm, reward, context=x, arm_features={arm: f})
        early.update(arm, reward, context=zeros | x, arm_features={arm: zeros | f})
    asked = {"context": x, "arm_features": {0: f, 1: x}}
    assert late.predict(**asked) == pytest.approx(early.predict(**asked))


def test_the_regression_is_exact_with_features_in_the_billions():
    policy, random = LinUCB(1), np.random.default_rng(1)
    x = np.column_stack([1.7e9 + 1e6 * random.random(500), random.normal(size=500)])
    rewards = x[:, 1] + random.normal(size=500)
    for context, reward in zip(x, rewards, strict=True):
        policy.update(0, reward, context=context)
    rows = np.vstack([np.column_stack([np.ones(500), x]), np.eye(3)])
    weights = np.linalg.lstsq(rows, np.append(rewards, [0, 0, 0]), rcond=1e-18)[0]
    assert policy.predict(context=x[0])[0] == pytest.approx(rows[0] @ weights, abs=1e-5)
