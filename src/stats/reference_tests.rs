//! Fixed tables from SciPy 1.17.1 and statsmodels 0.15.0. Each test names the call that gave its figures.

use proptest::prelude::*;

use super::kappa::Confusion;
use super::math::{self, Passes, Rate, assert_close};

/// `proportion_confint(successes, n, method="wilson")`
#[test]
fn wilson_intervals() {
    for (successes, n, low, high) in [
        (0.0, 1, 0.0, 0.793450685623),
        (1.0, 1, 0.206549314377, 1.0),
        (0.0, 5, 0.0, 0.434482464783),
        (4.0, 5, 0.375534629763, 0.963775891368),
        (5.0, 5, 0.565517535217, 1.0),
        (27.0, 30, 0.743789174208, 0.965400111253),
        (23.4, 30, 0.605076091191, 0.891356408631),
        (9000.0, 10000, 0.893965631474, 0.905727169829),
    ] {
        let rate = Rate::new(successes, n).unwrap();
        assert_close(rate.low, low);
        assert_close(rate.high, high);
    }
    assert_eq!(Rate::new(0.0, 0), None);
}

/// `permutation_test((d,), sum, permutation_type="samples", n_resamples=inf)`, with `less` and `greater`
#[test]
fn sign_flip_tests() {
    let third = 1.0 / 3.0;
    let table: [(&[f64], f64, f64); 6] = [
        (&[-1.0; 5], 0.03125, 1.0),
        (&[-1.0; 6], 0.015625, 1.0),
        (&[-0.2, -0.4, 0.0, 0.2, -0.6, -0.2, -0.2, 0.4, -1.0, -0.2, 0.0, -0.4], 0.0439453125, 0.9814453125),
        (&[-third, 0.25, -0.5, -0.2, 2.0 * third, -1.0, -0.75, -third, 0.2, -0.6], 0.0703125, 0.93359375),
        (&[-1.5, -2., 0.5, -4., 1., -0.25, -3., -1., 0.75, -2.5, -0.5, 1.25, -1., -2.], 0.01800537109, 0.98565673828),
        (
            &[-103.7, 55.1, -20.9, -310.2, 12.4, -77.7, -145.3, 98.6, -61.8, -5.3, -222.1, 31.9],
            0.048583984,
            0.951904297,
        ),
    ];
    for (differences, less, greater) in table {
        let tails = math::sign_flip(differences);
        assert_close(tails.low, less);
        assert_close(tails.high, greater);
    }
}

/// `binomtest(rose, fell + rose, alternative="less")`; then `binom.pmf` for each size, joined by `numpy.convolve`
#[test]
fn sign_flip_tests_stay_exact_for_thousands_of_evals() {
    let moves = |size: f64, fell, rose| [vec![-size; fell], vec![size; rose]].concat();
    for (fell, rose, p) in [(60, 40, 0.02844396682), (2600, 2400, 0.00244182487), (5100, 4900, 0.02329276385)] {
        assert_close(math::sign_flip(&moves(1.0, fell, rose)).low, p);
    }
    let fifths = [0.2, 0.4, 0.6, 0.8, 1.0].map(|size| moves(size, 1020, 980)).concat();
    assert_close(math::sign_flip(&fifths).low, 0.03545432250);
}

/// `hypergeom.pmf(k, 10, 8, k)`
#[test]
fn pass_k() {
    let expected =
        [0.8, 0.6222222222, 0.4666666667, 0.3333333333, 0.2222222222, 0.1333333333, 0.0666666667, 0.0222222222, 0., 0.];
    let chances = math::all_pass_chances(8, 10);
    assert_eq!(chances.len(), expected.len());
    for (chance, expected) in chances.into_iter().zip(expected) {
        assert_close(chance, expected);
    }
}

/// `fisher_exact([[a, n - a], [b, m - b]], alternative="less")`
#[test]
fn fisher_tests() {
    for (a, n, b, m, p) in [
        (0, 5, 5, 5, 0.003968253968),
        (10, 20, 20, 20, 0.000217959895),
        (4, 5, 100, 100, 0.047619047619),
        (13, 20, 9, 10, 0.153969169262),
        (850, 1000, 7000, 8000, 0.015823964927),
    ] {
        assert_close(math::fisher_test(Passes { passed: a, trials: n }, Passes { passed: b, trials: m }), p);
    }
}

/// `numpy.percentile(values, [50, 95], method="inverted_cdf")`
#[test]
fn percentiles() {
    let sorted = [1.0, 1.0, 2.0, 3.0, 4.0, 5.0, 5.0, 6.0, 9.0, 35.0];
    assert_eq!(math::percentile(&sorted, 0.5), 4.0);
    assert_eq!(math::percentile(&sorted, 0.95), 35.0);
}

/// Each bit that is set in `signs` negates the value at its place.
fn sum_with_signs(values: &[i32], signs: u32) -> i32 {
    let mut sum = 0;
    for (at, value) in values.iter().enumerate() {
        sum += if signs & (1 << at) == 0 { *value } else { -value };
    }
    sum
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_sign_flip_test_equals_trying_every_sign(moves in prop::collection::vec((-6i32..=6, 1i32..=6), 0..10)) {
        let sixtieths: Vec<_> = moves.iter().map(|(top, bottom)| top * 60 / bottom).collect();
        let ways = 1 << moves.len();
        let as_low = (0..ways).filter(|&signs| sum_with_signs(&sixtieths, signs) <= sum_with_signs(&sixtieths, 0)).count();
        let differences: Vec<_> = moves.iter().map(|&(top, bottom)| f64::from(top) / f64::from(bottom)).collect();
        assert_close(math::sign_flip(&differences).low, as_low as f64 / f64::from(ways));
    }
}

/// `cohens_kappa(table)` of `statsmodels.stats.inter_rater`, whose interval is not cut off at -1 and 1
#[test]
fn kappas() {
    let table =
        |[both_pass, false_alarms, missed, caught]: [usize; 4]| Confusion { both_pass, false_alarms, missed, caught };
    for (counts, value, low, high) in [
        ([56, 11, 4, 24], 0.645962732919, 0.484861627668, 0.807063838171),
        ([25, 42, 1, 27], 0.236591291347, 0.118645865493, 0.354536717202),
        ([86, 5, 16, 43], 0.696707105719, 0.578302922976, 0.815111288462),
        ([20, 5, 10, 15], 0.4, 0.151092290477, 0.648907709523),
        ([3, 1, 1, 2], 0.416666666667, -0.263263618907, 1.096596952241),
        ([2, 9, 8, 1], -0.7, -1.011412311780, -0.388587688220),
        ([900, 40, 35, 25], 0.360068259386, 0.246844343972, 0.473292174799),
        ([10, 0, 0, 10], 1.0, 1.0, 1.0),
        ([30, 1, 0, 4], 0.872727272727, 0.628866103460, 1.116588441995),
    ] {
        let kappa = table(counts).kappa().unwrap();
        assert_close(kappa.value, value);
        assert_close(kappa.low, f64::max(low, -1.0));
        assert_close(kappa.high, f64::min(high, 1.0));
    }
    assert_eq!(table([9, 1, 0, 0]).kappa(), None);
}
