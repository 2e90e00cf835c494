//! Choosing the instruction set at run time.

use std::sync::LazyLock;

#[cfg(test)]
thread_local! {
    pub static FORCED: std::cell::Cell<Option<Level>> = const { std::cell::Cell::new(None) };
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Level {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    AvxVnni,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "aarch64")]
    Neon,
    #[cfg(target_arch = "aarch64")]
    NeonDot,
}

impl Level {
    /// What this CPU can run, slowest first. Every `Level` in use comes from here.
    pub fn available() -> Vec<Level> {
        let levels = [
            (Level::Portable, true),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, super::avx2::detected()),
            #[cfg(target_arch = "x86_64")]
            (Level::AvxVnni, super::avx2::detected() && is_x86_feature_detected!("avxvnni")),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, super::avx512::detected()),
            #[cfg(target_arch = "aarch64")]
            (Level::Neon, true),
            #[cfg(target_arch = "aarch64")]
            (Level::NeonDot, std::arch::is_aarch64_feature_detected!("dotprod")),
        ];
        levels.into_iter().filter_map(|(level, present)| present.then_some(level)).collect()
    }

    fn name(self) -> &'static str {
        match self {
            Level::Portable => "scalar",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 | Level::AvxVnni => "avx2",
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => "avx512",
            #[cfg(target_arch = "aarch64")]
            Level::Neon | Level::NeonDot => "neon",
        }
    }

    #[inline(always)]
    pub fn current() -> Level {
        static CHOSEN: LazyLock<Level> = LazyLock::new(|| {
            let cap = std::env::var("NEARHOP_SIMD").unwrap_or_default();
            let levels = Level::available();
            let capped = levels.iter().rfind(|level| level.name().eq_ignore_ascii_case(&cap));
            *capped.or(levels.last()).unwrap_or(&Level::Portable)
        });
        #[cfg(test)]
        if let Some(level) = FORCED.get() {
            return level;
        }
        *CHOSEN
    }
}

/// The vector instructions in use: `"avx512"`, `"avx2"`, `"neon"` or `"scalar"`.
///
/// They are the best that the CPU has, unless the environment variable `NEARHOP_SIMD` names a lower set.
pub fn instruction_set() -> &'static str {
    Level::current().name()
}

/// Defines a function that is compiled once per instruction set. Its body sees the set as the value named between
/// the bars and as the type `S`. Plain loops in the body are vectorised by the compiler for that set.
macro_rules! kernel {
    ($(#[$doc:meta])* pub fn $name:ident $(<$value:ident: $bound:ident>)? ($($arg:ident: $type:ty),* $(,)?) $(-> $out:ty)? = |$simd:pat_param| $body:block) => {
        $(#[$doc])*
        #[inline]
        pub fn $name$(<$value: $bound>)?($($arg: $type),*) $(-> $out)? {
            #[inline(always)]
            fn body<$($value: $bound,)? S: $crate::simd::primitives::Simd>($simd: S, $($arg: $type),*) $(-> $out)? $body

            #[inline(never)]
            fn portable$(<$value: $bound>)?($($arg: $type),*) $(-> $out)? {
                body($crate::simd::portable::Portable, $($arg),*)
            }
            #[cfg(target_arch = "x86_64")]
            #[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
            fn avx2$(<$value: $bound>)?($($arg: $type),*) $(-> $out)? {
                body($crate::simd::avx2::Avx2::new(), $($arg),*)
            }
            #[cfg(target_arch = "x86_64")]
            #[target_feature(enable = "avx2,fma,f16c,avxvnni,bmi1,bmi2,lzcnt,popcnt")]
            fn avx_vnni$(<$value: $bound>)?($($arg: $type),*) $(-> $out)? {
                body($crate::simd::avx2::Avx2::with_vnni(), $($arg),*)
            }
            #[cfg(target_arch = "x86_64")]
            #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,bmi1,bmi2,lzcnt,popcnt")]
            fn avx512$(<$value: $bound>)?($($arg: $type),*) $(-> $out)? {
                body($crate::simd::avx512::Avx512::new(), $($arg),*)
            }
            #[cfg(target_arch = "aarch64")]
            #[target_feature(enable = "dotprod")]
            fn neon_dot$(<$value: $bound>)?($($arg: $type),*) $(-> $out)? {
                body($crate::simd::neon::Neon::with_dot(), $($arg),*)
            }

            use $crate::simd::dispatch::Level;
            match Level::current() {
                Level::Portable => portable($($arg),*),
                #[cfg(target_arch = "x86_64")]
                // SAFETY: this level is chosen only where its features were detected.
                Level::Avx2 => unsafe { avx2($($arg),*) },
                #[cfg(target_arch = "x86_64")]
                // SAFETY: as above.
                Level::AvxVnni => unsafe { avx_vnni($($arg),*) },
                #[cfg(target_arch = "x86_64")]
                // SAFETY: as above.
                Level::Avx512 => unsafe { avx512($($arg),*) },
                #[cfg(target_arch = "aarch64")]
                Level::Neon => body($crate::simd::neon::Neon::new(), $($arg),*),
                #[cfg(target_arch = "aarch64")]
                // SAFETY: as above.
                Level::NeonDot => unsafe { neon_dot($($arg),*) },
            }
        }
    };
}
pub(super) use kernel;
